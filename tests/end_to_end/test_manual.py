"""The man page and the completions, read by the programs that they are for."""

import re
import shutil
import subprocess

import pytest


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def saved(lab, *arguments):
    path = lab.folder / "saved"
    path.write_text(lab.call(*arguments).out)
    return path


def options_of_run(lab):
    return set(re.findall(r"^ +(?:-\w, *)?(--[a-z-]+)", lab.call("run", "--help").out, re.MULTILINE))


def test_the_man_page_has_every_option_of_the_help(lab):
    page = output_of("man", "--warnings", "--local-file", saved(lab, "manual"))
    assert "gpu-testd show [OPTIONS] [RUN]" in page
    assert "--timeout" in options_of_run(lab)
    assert options_of_run(lab) - {"--help", *re.findall(r"--[a-z-]+", page)} == set()
    assert "gpu-testd slurm-task" not in page


def in_bash(script, line):
    ask = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
    ask += '_gpu_testd "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    return output_of("bash", "-c", ask, script, *line.split(" ")).split()


def in_fish(script, line):
    answer = output_of("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line)
    return [offer.partition("\t")[0] for offer in answer.splitlines()]


@pytest.mark.parametrize(("shell", "complete"), [("bash", in_bash), ("fish", in_fish)])
def test_commands_options_and_choices_complete(lab, shell, complete):
    script = saved(lab, "completions", shell)
    assert complete(script, "gpu-testd ser") == ["serve"]
    assert set(complete(script, "gpu-testd run --")) == options_of_run(lab)
    assert complete(script, "gpu-testd run --isolate ") == ["auto", "case"]
    assert complete(script, "gpu-testd completions z") == ["zsh"]


def test_zsh_is_given_every_option(lab):
    ask = '_arguments() { print -rl -- "$@" }; words=(gpu-testd run --); CURRENT=3; f() { source $1 }; f $0'
    specs = output_of("zsh", "-fc", ask, saved(lab, "completions", "zsh"))
    assert set(re.findall(r"^\*?(--[a-z-]+)\[", specs, re.MULTILINE)) == options_of_run(lab)
    assert "]:MODE:(auto case)\n" in specs
    assert "*:TARGET:_files\n" in specs
