"""The installed command against a real local model."""

import subprocess
from pathlib import Path

import pytest

from tests.support.process import free_port, until

TOOLS = Path(__file__).parents[2] / ".tools"
OLLAMA = TOOLS / "ollama" / "bin" / "ollama"
WEIGHTS = TOOLS / "smollm2"
CHATML = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)

pytestmark = pytest.mark.outside


@pytest.fixture
def ollama(tmp_path):
    if not (OLLAMA.exists() and (WEIGHTS / "model.safetensors").exists()):
        pytest.skip("run `make tools` first")
    host = f"127.0.0.1:{free_port()}"
    env = {"HOME": str(tmp_path), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    modelfile = tmp_path / "Modelfile"
    modelfile.write_text(f'FROM {WEIGHTS}\nTEMPLATE """{CHATML}"""\nPARAMETER stop <|im_end|>\n')

    def run(*arguments):
        return subprocess.run([OLLAMA, *arguments], env=env, capture_output=True, text=True)

    with (tmp_path / "ollama.log").open("w") as log:
        server = subprocess.Popen([OLLAMA, "serve"], env=env, stdout=log, stderr=log)
    try:
        until(lambda: run("list").returncode == 0)
        created = run("create", "smollm2", "-f", modelfile)
        assert created.returncode == 0, created.stderr
        yield f"http://{host}/v1"
    finally:
        server.terminate()
        server.wait()


def test_say_is_answered_by_a_real_local_model(site, ollama):
    site.home.mkdir()
    (site.home / "wakeful.toml").write_text("[server]\nport = 0\n[mind]\nmax_output_tokens = 40\n")
    said = site.run("init", "--yes", "--model", "ollama:smollm2", "--base-url", ollama).stdout
    assert "answers, but cannot call tools" in said

    reply = site.start().run("say", "What is the capital of France?").stdout
    [turn] = site.json("turns")
    assert (turn["outcome"], turn["cost_usd"]) == ("done", 0)
    assert turn["prompt_tokens"] > 50 and 0 < turn["output_tokens"] <= 40
    assert len(reply.strip().encode()) == turn["output_bytes"] > 0
