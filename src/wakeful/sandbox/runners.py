"""Recognises the programs that run a project's files without being given their names."""

import re

SCRIPTS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".mk")
IMPORTED = (*SCRIPTS, ".cjs", ".pm", ".php", ".pyc", ".pth", ".so", ".node")
"""The endings of what a script can load by a name that is not a path."""

_TOOLS = """
    make gmake just task rake cmake ctest ninja meson bazel scons ant mvn mvnw gradle gradlew sbt
    npm npx yarn pnpm bun bunx deno jest vitest eslint vite webpack gulp
    pytest py.test tox nox uv uvx pip pip3 pipenv poetry pdm hatch invoke fab pre-commit mypy
    flask django-admin uvicorn gunicorn celery alembic jupyter dbt sphinx-build mkdocs
    cargo go zig swift xcodebuild dotnet mix lein stack cabal dart flutter composer phpunit
    bundle rails rspec jekyll hugo latexmk direnv nix nix-build nix-shell
    compose docker-compose podman-compose build buildx vagrant terraform tofu pulumi helm
    ansible-playbook
"""
_INTERPRETERS = r"python[\d.]*|node|tsx|ts-node|ruby|perl|php|lua|java|julia|Rscript"
_START = r"""(?:^|[\s;&|(`"']|bin/|\./)"""
_END = r"""(?![^\s;&|)`"'])"""
_A_SCRIPT = rf"(?: +-[a-bd-ln-zA-Z]+)* +\S+(?:{'|'.join(map(re.escape, SCRIPTS))}){_END}"
# An interpreter that is given a script runs that. With `-m`, `-c` or a folder it looks for code.
_RUNNER = re.compile(
    rf"{_START}(?:{'|'.join(map(re.escape, _TOOLS.split()))}|(?:{_INTERPRETERS})(?!{_A_SCRIPT}))"
    + _END
)


def has_runner(shell_text: str) -> bool:
    """Says whether a command or a shell script starts one, as `make` or `python -m` does."""
    return bool(_RUNNER.search(re.sub(r"(?m)^\s*#.*", "", shell_text)))
