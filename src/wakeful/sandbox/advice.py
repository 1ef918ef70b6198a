"""Says how to get a sandbox, going by the error of the program that should have made one."""

import re

INSTALL = "install bubblewrap (on Debian and Ubuntu: apt install bubblewrap)"
_APPARMOR = (
    "AppArmor forbids it, as on Ubuntu 24.04; to allow /usr/bin/bwrap, run "
    "`sudo apt install bubblewrap apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
)
_DOCKER = (
    "in Docker, start the container with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
)
_KERNEL = (
    "outside a container, allow user namespaces with `sudo sysctl user.max_user_namespaces=15000`"
    " and on Debian `sudo sysctl kernel.unprivileged_userns_clone=1`"
)
# AppArmor lets the namespace be made, and then refuses the first thing that is done in it.
_FIXES = (
    (r"setting up [ug]id map|loopback: Failed RTM_", _APPARMOR),
    (r"new namespace", f"{_DOCKER}; {_KERNEL}"),
    (r"make / slave|mount (proc|tmpfs)|pivot_root", _DOCKER),
    (r"sandbox_apply", "start Wakeful outside any other sandbox, as macOS does not nest them"),
)


def fix_for(error: str) -> str:
    fixes = (fix for pattern, fix in _FIXES if re.search(pattern, error))
    return next(fixes, "see docs/explanation/sandbox.md")
