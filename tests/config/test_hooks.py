"""Hooks and licence queries, as far as a workstation checks them."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slurmtide.config.export import export_config
from slurmtide.config.warnings import config_warnings
from slurmtide.operations.diff.config_diff import compare

RULE = "function slurm_job_submit() return 0 end\nfunction slurm_job_modify() return 0 end\n"
SCRIPT_KEYS = [
    *(f"slurm.hooks.{kind}" for kind in ("prolog", "epilog", "controller_prolog", "health_check")),
    "slurm.licenses.vcs.query",
]
LICENSE = "slurm.licenses.vcs.count=1"


@pytest.mark.parametrize("key", SCRIPT_KEYS)
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"#!/bin/bash\ntrue\nif true; then\nfi\n", "a.sh:4: syntax error near unexpected token"),
        (b"echo one\necho 'two\n", "a.sh:2: unexpected EOF"),
        (b"#!bash\n", "a.sh:1: Linux needs a whole path here. Write #!/usr/bin/env bash."),
        (b"true\necho caf\xe9\n", "line 2 of"),
        ("true\n".encode("utf-16"), "is UTF-16 text"),
        (b"\x7fELF\0", "is not text. Put it on shared storage"),
        (b"\n", "is empty"),
        (b"#" * (128 * 1024 + 1), "is over 128 KiB"),
        (None, "there is no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_script_that_cannot_run_is_refused(problems, minimal, key, content, words):
    if content:
        Path("a.sh").write_bytes(content)

    (said,) = problems(minimal, LICENSE, f"{key}=a.sh")

    assert f"{key}: " in said
    assert words in said


def test_checking_runs_nothing_and_passes_other_languages(load, minimal):
    Path("a.sh").write_text("touch ran\n")
    Path("b.py").write_text("#!/usr/bin/env python3\nprint('(')\n")
    Path("rules.lua").write_text(f"#!/usr/bin/lua\nio.open('ran', 'w')\n{RULE}")

    hooks = load(minimal, "slurm.hooks={prolog: [a.sh, b.py], job_submit: rules.lua}").slurm.hooks

    assert [hook.name for hook in hooks.prolog] == ["a.sh", "b.py"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{RULE}if x != 1 then end\n", "rules.lua:3: 'then' expected near '!'"),
        (f"#!/usr/bin/lua\n{RULE}x = 7 // 2\n", "rules.lua:4: unexpected symbol near '/'"),
        (f"{RULE}x = \N{LEFT DOUBLE QUOTATION MARK}a\n", "rules.lua:3: unexpected symbol"),
        (RULE.partition("\n")[0], "rules.lua defines no slurm_job_modify"),
    ],
)
def test_a_broken_rule_is_refused_with_its_line(problems, minimal, text, words):
    Path("rules.lua").write_text(text)

    (said,) = problems(minimal, "slurm.hooks.job_submit=rules.lua")

    assert words in said


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.booleans(), st.sampled_from(["\r\n", "\r", "\n"]))
def test_files_are_the_same_however_an_editor_has_saved_them(load, minimal, has_mark, end):
    texts = {"a.sh": "#!/bin/sh\nif true; then\n  :\nfi\n", "rules.lua": RULE}
    for name, text in texts.items():
        Path(name).write_bytes(b"\xef\xbb\xbf" * has_mark + text.replace("\n", end).encode())

    hooks = load(minimal, "slurm.hooks={epilog: a.sh, job_submit: rules.lua}").slurm.hooks

    assert [hooks.epilog[0].text, hooks.job_submit.text] == list(texts.values())


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("slurm.settings.Prolog=/a", "Name your script in slurm.hooks.prolog."),
        ("slurm.settings.PrologSlurmctld=/a", "slurm.hooks.controller_prolog."),
        ("slurm.settings.PrologEpilogTimeout=9", "Set timeout on each script"),
        ("slurm.settings.PrologTimeout=9", "Set timeout on each script"),
        ("slurm.settings.EpilogTimeout=9", "Set timeout on each script"),
        ("slurm.hooks.prolog=s3://bucket/a.sh", "Name a file beside the cluster file."),
        ("slurm.plugstack=/opt/spank.so", "Write `optional` or `required`"),
        ("slurm.plugstack=include /etc/slurm/*.conf", "Write `optional` or `required`"),
        ("slurm.plugstack=optional a.so x=#1", "with no # in them"),
        ('slurm.plugstack="optional a.so\\nrequired b.so"', "Write one line"),
        (
            "slurm={plugstack: optional a.so, settings: {PlugStackConfig: /a}}",
            "slurm.plugstack sets this",
        ),
    ],
)
def test_what_is_refused_names_the_fix(problems, minimal, override, words):
    (said,) = problems(minimal, override)

    assert words in said


def test_a_start_timeout_of_the_admins_own_must_allow_for_the_prologs(load, minimal):
    Path("a.sh").write_text("true")
    hooks = "slurm.hooks={prolog: a.sh, controller_prolog: {path: a.sh, timeout: 1m}}"

    assert [*config_warnings(load(minimal, hooks))] == []
    (said,) = config_warnings(load(minimal, hooks, "slurm.settings.BatchStartTimeout=10"))
    assert "yours may take 90 s" in said


def test_an_edit_is_a_change_that_drains_nothing_and_a_move_is_none(load, minimal):
    def loaded(folder, text):
        Path(folder).mkdir()
        Path(folder, "a.sh").write_text(text)
        Path(folder, "r.lua").write_text(f"-- {text}\n{RULE}")
        scripts = (f"{key}={folder}/a.sh" for key in SCRIPT_KEYS)
        return load(minimal, LICENSE, f"slurm.hooks.job_submit={folder}/r.lua", *scripts)

    old, moved, edited = loaded("old", "true"), loaded("moved", "true"), loaded("new", "false")

    assert compare(old, moved) == []
    changes = compare(old, edited)
    assert {change.effect.name for change in changes} == {"LIVE"}
    named = {change.text.split()[0].removesuffix(".path") for change in changes}
    assert named == {*SCRIPT_KEYS, "slurm.hooks.job_submit"}
    assert load(json.dumps(export_config(old))) == old
