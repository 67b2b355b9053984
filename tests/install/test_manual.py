"""The man page and the completions, in man, bash and zsh themselves."""

import os
import pty
import re
import select

import pytest
from support.builds import RELEASE
from support.installing import PLAIN_PATH, run


@pytest.fixture(scope="module")
def options():
    """Each command's options, as its --help lists them."""
    commands = re.findall(r"^  ([a-z]+) {2,}", RELEASE("--help").stdout, re.M)
    assert {"why", "doctor", "completion"} <= set(commands)
    return {name: re.findall(r"^  (?:-\w, )?(--[\w-]+)", RELEASE(name, "--help").stdout, re.M) for name in commands}


def test_the_man_page_has_every_command_option_and_setting(rankscope, options, tmp_path):
    (tmp_path / "rankscope.1").write_text(rankscope("man").stdout)
    page = run("man", "--warnings=w", "-l", tmp_path / "rankscope.1", inherits=False, MANWIDTH=100)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   rankscope (\w+) (.*?)(?=^ {0,3}\S)", page.stdout, re.M | re.S))
    for command, names in options.items():
        assert all(name in sections[command] for name in names), command
    assert "RANKSCOPE_MAX_BYTES" in page.stdout and 'eval "$(rankscope env)"' in page.stdout


@pytest.fixture(scope="module")
def bash(rankscope):
    completion = rankscope("completion", "bash").stdout

    def complete(*words):
        script = f'{completion}\nCOMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _rankscope; echo "${{COMPREPLY[@]}}"'
        return run("bash", "-c", script, "bash", "rankscope", *words).stdout.split()

    return complete


def test_bash_knows_every_command_and_option(bash, options):
    assert set(options) <= set(bash(""))
    for command, names in options.items():
        assert bash(command, "--") == ["--help", *names]


def test_bash_completes_values_and_leaves_paths_to_the_shell(bash):
    assert bash("export", "--format", "c") == bash("export", "--format", "=", "c") == ["csv", "chrome"]
    assert bash("completion", "") == ["bash", "zsh"]
    assert bash("why", "") == bash("run", "-o", "") == bash("run", "--", "python", "--") == []


def read_until(terminal, wanted):
    seen = ""
    while wanted not in seen:
        assert select.select([terminal], [], [], 30)[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return seen


@pytest.mark.parametrize("loading", ["fpath=($PWD $fpath); compinit -uD", "compinit -uD; source ./_rankscope"])
def test_zsh_completes_at_a_terminal(rankscope, options, tmp_path, loading):
    (tmp_path / "_rankscope").write_text(rankscope("completion", "zsh").stdout)
    (tmp_path / "some-trace").touch()
    typed = {"doc": "doctor", "export --format perf": "export --format perfetto", "why some": "why some-trace"}
    typed |= {"run -o some": "run -o some-trace", "completion z": "completion zsh"}
    typed |= {f"{command} --hel": f"{command} --help" for command in options}
    child, terminal = pty.fork()
    if child == 0:
        os.chdir(tmp_path)
        os.execve("/usr/bin/zsh", ["zsh", "-f"], {"PATH": PLAIN_PATH, "TERM": "dumb"})
    try:
        os.write(terminal, f'autoload compinit; {loading}; rankscope() {{ echo "<$*>"; }}; echo $((6*7))x\n'.encode())
        read_until(terminal, "42x")
        for start, whole in typed.items():
            os.write(terminal, f"rankscope {start}\t\n".encode())
            read_until(terminal, f"<{whole}>")
    finally:
        os.close(terminal)
        os.waitpid(child, 0)


def test_another_shell_is_refused(rankscope):
    assert "not bash or zsh" in rankscope("completion", "fish", status=2).stderr
