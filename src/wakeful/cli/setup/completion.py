"""Defines the `completion` command. It runs as each shell starts, so it imports only click."""

import click
from click.shell_completion import shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """\b
    In ~/.bashrc:                   eval "$(wakeful completion bash)"
    In ~/.zshrc, after compinit:    eval "$(wakeful completion zsh)"
    In ~/.config/fish/config.fish:  wakeful completion fish | source
    """
    root = context.find_root().command
    shell_complete(root, {}, "wakeful", "_WAKEFUL_COMPLETE", f"{shell}_source")
