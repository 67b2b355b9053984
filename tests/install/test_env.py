import json
import shutil

import pytest
from support.builds import RELEASE
from support.installing import PLUGIN, run

AWKWARD = 'it\'s $HOME; `id` "x"\n*'


def after_eval(command, shell, *arguments, **variables):
    script = 'eval "$("$@")" && exec env -0'
    listing = run(shell, "-uc", script, shell, command, "env", *arguments, inherits=False, **variables).stdout
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_text_stays_text_in_every_shell(rankscope, shell):
    variables = after_eval(rankscope.command, shell, "-o", AWKWARD)
    assert variables["RANKSCOPE_DIR"].lstrip("/") == AWKWARD
    assert variables["NCCL_PROFILER_PLUGIN"] == PLUGIN
    assert variables["LD_LIBRARY_PATH"] == str(rankscope.plugin.parent)


def test_what_was_set_is_kept(rankscope):
    before = {"LD_LIBRARY_PATH": "/a b:/c", "NCCL_PROFILER_PLUGIN": "/rankscope/x.so", "NCCL_ALLGATHERV_ENABLE": "1"}
    variables = after_eval(rankscope.command, "sh", **before)
    assert variables["LD_LIBRARY_PATH"] == f"{rankscope.plugin.parent}:/a b:/c"
    assert (variables["RANKSCOPE_CHAIN"], variables["NCCL_ALLGATHERV_ENABLE"]) == ("/rankscope/x.so", "1")


@pytest.mark.parametrize("before", ["a,/b.so", "a,rankscope,/b.so", "a,/b.so,/old/libnccl-profiler-rankscope.so,"])
def test_a_list_of_plugins_is_kept_and_gains_ours_once(rankscope, before):
    variables = after_eval(rankscope.command, "sh", NCCL_PROFILER_PLUGIN=before)
    assert (variables["NCCL_PROFILER_PLUGIN"], variables.get("RANKSCOPE_CHAIN")) == (f"a,/b.so,{PLUGIN}", None)


def test_the_lines_are_the_same_once_they_have_been_applied(rankscope):
    applied = json.loads(rankscope("env", "--format", "json").stdout)
    assert rankscope("env", env=applied).stdout == rankscope("env").stdout


def test_plain_and_json_agree(rankscope):
    plain = rankscope("env", "--format", "plain", "-o", "/a b").stdout.splitlines()
    as_json = json.loads(rankscope("env", "--format", "json", "-o", "/a b").stdout)
    assert dict(line.split("=", 1) for line in plain) == as_json
    refused = rankscope("env", "--format", "plain", "-o", "/a\nB=c", status=1)
    assert refused.stdout == "" and "line break" in refused.stderr


@pytest.mark.parametrize("folder", ["with space", "with:colon"])
def test_the_lines_make_a_job_traced(installed, tmp_path, folder):
    prefix = shutil.copytree(installed, tmp_path / folder, symlinks=True)
    script = 'eval "$("$1" env -o trace)" && cd / && exec "$2" "$NCCL_PROFILER_PLUGIN" ops=20'
    run("sh", "-c", script, "sh", prefix / "bin/rankscope", RELEASE.driver("load"), cwd=tmp_path, inherits=False)
    assert len(RELEASE.records(tmp_path / "trace")) == 20
