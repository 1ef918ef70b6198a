"""Secret files are closed to the tools and the sandbox, unless they are named."""

import pytest

from tests.minds.test_sandbox import box  # noqa: F401
from wakeful.workspace.indexing import note_files

# ruff: noqa: F811
pytestmark = pytest.mark.outside
SECRET = (".env", "a/b/.env.local", ".netrc", ".npmrc", ".aws/credentials", "id_rsa", "tls.pem")
OPEN = (".env.example", "id_rsa.pub", "ca.pem", "b/.npmrc")


@pytest.fixture
def shop(tmp_path):
    for name in (*SECRET, *OPEN):
        (path := tmp_path / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("PRIVATE KEY _authToken=hunter2" if name in SECRET else "is = public\n")
    (tmp_path / "shop/link").symlink_to(".env")
    return tmp_path / "shop"


def test_no_tool_opens_a_secret_file(box, shop):
    box.start(dirs=["~/shop"])
    for name in (*SECRET, "link"):
        assert "secret file" in box.use("read", path=f"~/shop/{name}")
    assert "secret file" in box.use("write", path="~/shop/.env", content="")
    assert "secret file" in box.use("notify", text="x", file="~/shop/.env")
    assert "secret file" in box.use("watch", kind="file", target="~/shop/.env")
    assert "No match" in box.use("search", text="hunter", path="~/shop")
    box.write("wiki/id_rsa", "hunter2")
    assert not list(note_files(box.agent.workspace))


@pytest.mark.parametrize("exposed", [False, True])
def test_the_sandbox_shows_no_secret_file(box, shop, exposed):
    box.start(dirs=["~/shop"]).write(".env", "hunter2")
    if exposed:
        box.do(lambda tx, _: tx.marks.add([shop / "ca.pem"]))
    command = "cat .env; cd ~/shop; mv .aws x; cat link; grep -r '' ."
    shown = box.use("shell", command=command)
    assert "hunter2" not in shown and shown.count("public") == len(OPEN)
    assert (shop / ".aws").exists() and box.file(".env") == "hunter2"


def test_a_secret_file_stays_closed_when_its_folder_moves(box, shop):
    box.start(dirs=["~/shop"]).use("shell", command="mv a node_modules", cwd="~/shop")
    assert "hunter2" not in box.use("shell", command="grep -r '' node_modules", cwd="~/shop")


def test_a_secret_file_that_is_named_opens(box, shop):
    box.start(dirs=["~/shop", "~/shop/.env"])
    assert "hunter2" in box.use("read", path="~/shop/.env")
    assert box.use("shell", command="cat .env .netrc", cwd="~/shop").count("hunter2") == 1
