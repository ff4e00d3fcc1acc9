"""Label files as labs keep them. The run has 150 volumes of 2 s: 120 s of W, then N2."""

import json

import pytest
from studies import events, plans, run, stub_run, write

from vga_fmri.stages.vocabulary import condition

EPOCHS = ["W"] * 4 + ["N2"] * 6
EXPECTED = [("W", 0, 60), ("N2", 60, 90)]
EVENTS = "sub-01/func/sub-01_task-sleep_events.tsv"


def lines(header, row, labels=EPOCHS):
    rows = (row.format(t=30 * i, i=i + 1, s=label) for i, label in enumerate(labels))
    return "\n".join([*filter(None, [header]), *rows, ""])


def read(root, text, *options, name="labels.txt"):
    stub_run(root)
    write(root / name, text)
    (plan,) = plans(root, *([] if name == EVENTS else ["--stages", name]), *options)
    return plan


def stretches(plan):
    assert not plan.problems
    return [(s.stage or s.reason, s.first_volume, s.n_volumes) for s in plan.segments]


CLEAN = lines("onset\tduration\tstage", "{t}\t30\t{s}")
SAME = {
    "intervals": CLEAN,
    "epoch onsets": lines("epoch_start_time_sec\t30-sec_epoch_sleep_stage", "{t}\t{s}"),
    "onsets, no durations": lines("onset\tduration\ttrial_type", "{t}\tn/a\t{s}"),
    "markers": lines("onset\tduration\ttrial_type", "{t}\t0.004\t{s}") + "41\t0.004\tS 12\n",
    "start and end": "start,end,stage\n0,120,W\n120,300,N2\n",
    "numbered epochs": lines("Epoch,Stage", "{i},{s}"),
    "per volume": lines("num_scan\thypnogram\tdelta", "{i}\t{s}\t1.5", ["W"] * 60 + ["2"] * 90),
    "bare per volume": lines("", "{s}", ["W"] * 60 + ["N2"] * 90),
    "bare": lines("", "{s}"),
    "bare with a title": lines("Night 1\n\nhypnogram", "{s}") + "\n\n",
    "bare with spaces": lines("", "{s}", ["Sleep stage W"] * 4 + ["Sleep stage 2"] * 6),
    "W beside codes": lines("", "{s}", ["w"] * 4 + ["2.0"] * 6),
    "semicolons": lines("Onset;Duration;Sleep Stage", "{t},0;30,0;{s}"),
    "spaces": lines("onset  stage", "{t:<6} {s}"),
    "quoted": lines('"onset","duration","stage"', '"{t}", "30", " {s} "'),
    "titled": "Sleep stages of participant 1\t\t\n\t\t\n" + CLEAN + "\t\t\n",
    "commented": "# scored twice\n" + CLEAN,
    "unsorted": "onset,duration,stage\n120,180,N2\n0,120,W\n",
    "trimmed rows": lines("onset\tduration\tstage\tnote", "{t}\t30\t{s}"),
    "with a run column": lines("run\tonset\tstage", "task-sleep\t{t}\t{s}") + "task-rest\t0\tN3\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lines("onset\tduration\tstage\tnote", "{t}\t30\t{s}\tréveil").encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_stages(tmp_path, form):
    assert stretches(read(tmp_path, SAME[form])) == EXPECTED


@pytest.mark.parametrize(
    ("stage", "spellings"),
    [
        ("W", ["w", "Wake", "AWAKE", "Sleep stage W"]),
        ("N2", ["n2", "NREM2", "NREM 2", "Stage 2", "Sleep stage 2", "sleep_stage_N2", "S2"]),
        ("N3", ["SWS", "Sleep stage 4", "Stage III"]),
        ("REM", ["R", "rem", "Sleep stage R", "REM sleep"]),
        ("(uncertain)", ["2 (uncertain)", "N2?", "N1/N2", "1 or 2", "2-3"]),
        ("(unscored)", ["", "n/a", "?", "Unscorable", "2 or 3 (unscorable)", "Sleep stage ?"]),
        ("propofol", ["propofol"]),
        ("sedation", ["s\u00e9dation", "se\u0301dation"]),
    ],
)
def test_spellings(stage, spellings):
    assert {condition(spelling) for spelling in spellings} == {stage}


def test_a_volume_takes_the_stage_at_its_middle(tmp_path):
    text = events((0, 101, "W"), (101, 100.1, "N1"), (201.1, 98.9, "N2"))
    assert stretches(read(tmp_path, text)) == [("W", 0, 50), ("N1", 50, 51), ("N2", 101, 49)]


def test_other_events_are_not_stages(tmp_path):
    others = [(10, 1, "button"), (0, 300, "recording"), (150, 0.5, "12")]
    others += [
        (140, 1, "N2 (spindle)"),
        (50, "n/a", "trigger"),
        (60, 0, "R"),
        ("n/a", -1, "missed"),
    ]
    text = events((0, 120, "W"), *others, (120, 180, "N2"))
    assert stretches(read(tmp_path, text, name=EVENTS)) == EXPECTED


@pytest.mark.parametrize("doubt", ["artifact", "BAD_movement", "Movement time", "N1/N2", "W?"])
def test_a_doubtful_row_wins_over_the_stage_beneath(tmp_path, doubt):
    text = events((0, 120, "W"), (40, 20, doubt), (120, 180, "N2"), (200, 0, doubt))
    found = stretches(read(tmp_path, text, name=EVENTS))
    assert [s for s in found if s[0] in ("W", "N2")] == [
        ("W", 0, 20),
        ("W", 30, 30),
        ("N2", 60, 40),
        ("N2", 101, 49),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [(t, 0, "S  2") for t in range(0, 300, 30)],
        [(t, 0.5, "2") for t in range(0, 300, 30)],
        [(t, 0.2, "R") for t in range(0, 300, 30)],
        [(0, 150, "L"), (150, 150, "R")],
    ],
)
def test_no_trigger_or_button_becomes_a_stage(tmp_path, rows):
    plan = read(tmp_path, events(*rows), name=EVENTS)
    assert not {segment.stage for segment in plan.segments} & {"N2", "REM"}
    assert plan.problems or plan.notes


@pytest.mark.parametrize("names", [("CS+", "CS-"), ("dose 1.0", "dose 10"), ("Tone", "tone")])
def test_no_two_names_merge(tmp_path, capsys, names):
    stub_run(tmp_path / "in")
    write(tmp_path / "in" / EVENTS, events((0, 150, names[0]), (150, 150, names[1])))
    assert run(tmp_path / "in", tmp_path / "out", "check") == 1
    assert all(word in "".join(t) for t in [capsys.readouterr()] for word in names)


def test_a_rounded_overlap_drops_no_condition(tmp_path):
    text = events((0, 120.1, "awake"), (120, 180, "propofol"))
    assert stretches(read(tmp_path, text, name=EVENTS)) == [("W", 0, 60), ("propofol", 60, 90)]


def test_a_first_epoch_is_no_title(tmp_path):
    text = lines("", "{s}", ["Arousal", *EPOCHS[1:]])
    assert "may be a title or the first epoch" in read(tmp_path, text).problems[0]
    plan = read(tmp_path, text, "--stage-codes=Arousal=n/a")
    assert stretches(plan) == [("unscored", 0, 15), ("W", 15, 45), ("N2", 60, 90)]


def test_one_file_does_not_score_everyone(tmp_path):
    stub_run(tmp_path, "sub-02_task-sleep")
    stub_run(tmp_path)
    write(tmp_path / "P01_night.txt", CLEAN)
    assert all("{subject}" in plan.problems[0] for plan in plans(tmp_path, "--stages=*_night.txt"))


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("sub-01_run-01.tsv", "sub-{subject}_run-{run}.tsv"),
        ("sub-01/eeg/sub-01_task-sleep_acq-scores_events.tsv", "sub-{subject}/eeg/*_events.tsv"),
    ],
)
def test_patterns_find_labels_by_other_entities(tmp_path, name, pattern):
    stub_run(tmp_path, "sub-01_task-sleep_run-1")
    write(tmp_path / name, CLEAN)
    assert stretches(plans(tmp_path, "--stages", pattern)[0]) == EXPECTED


def test_any_lasting_label_is_a_condition(tmp_path):
    text = events((0, 120, "awake"), (10, 1, "tone"), (120, 180, "propofol"))
    assert stretches(read(tmp_path, text, name=EVENTS)) == [("W", 0, 60), ("propofol", 60, 90)]


def test_doubtful_and_damaged_rows_are_gaps(tmp_path):
    text = (
        lines("onset\tstage", "{t}\t{s}")
        .replace("30\tW", "30 W")
        .replace("150\tN2", "150\t2 (uncertain)")
    )
    plan = read(tmp_path, text)
    gaps = [stretch for stretch in stretches(plan) if stretch[0] not in ("W", "N2")]
    assert gaps == [("unscored", 15, 15), ("uncertain", 75, 15)]
    assert "labels.txt, line 3" in plan.notes[0]


def test_codes_come_from_the_option_or_the_sidecar(tmp_path):
    text = lines("onset\tduration\tstage", "{t}\t30\t{s}", [0] * 4 + [-3] * 6)
    assert "--stage-codes=-3=?,0=?" in read(tmp_path, text, name=EVENTS).problems[0]
    assert stretches(read(tmp_path, text, "--stage-codes=-3=N2,0=wake", name=EVENTS)) == EXPECTED
    levels = {"0": "Wake", "-3": {"Description": "Stage 2 sleep (light)"}}
    write(tmp_path / "task-sleep_events.json", {"stage": {"Levels": levels}})
    assert stretches(read(tmp_path, text, name=EVENTS)) == EXPECTED


@pytest.mark.parametrize("one_table", [False, True])
def test_no_code_is_borrowed_from_another_scorer(tmp_path, one_table):
    rows = {"01": "01,0,120,1\n01,120,180,3\n", "02": "02,0,120,W\n02,120,180,2\n"}
    for subject, own in rows.items():
        stub_run(tmp_path, f"sub-{subject}_task-sleep")
        name, body = ("all", "".join(rows.values())) if one_table else (subject, own)
        write(tmp_path / f"{name}.csv", f"subject,onset,duration,stage\n{body}")
    first, second = plans(tmp_path, "--stages", "all.csv" if one_table else "{subject}.csv")
    assert "--stage-codes=1=?,3=?" in first.problems[0] and stretches(second) == EXPECTED


FAULTS = {
    "overlap": (events((0, 150, "W"), (120, 180, "N2")), "overlaps line 3", "330 s", "300 s"),
    "too long": (lines("onset,stage", "{t},{s}", EPOCHS * 2), "600 s", "300 s"),
    "minutes": (events((0, 2, "W"), (2, 3, "N2")), "to 5 s", "300 s"),
    "20 s epochs": (lines("", "{s}", ["W"] * 15), "450 s", "300 s", "--epoch-length"),
    "a volume short": (lines("", "{s}", ["W"] * 149), "149 labels", "150 volumes"),
    "changes only": ("onset,stage\n0,W\n120,N2\n270,W\n", "duration"),
    "clock times": ("onset,stage\n23:00:00,W\n", "line 2", "23:00:00"),
    "a lost duration": (
        events((0, 120, "W"), (5, "", ""), (120, "n/a", "N2")),
        "line 4",
        "duration",
    ),
    "two scorers": ("onset,stage_a,stage_b\n0,W,W\n", "--stage-column"),
    "no header": ("0,30,W\n30,30,W\n", "header"),
    "a blank line": ("W\nW\n\nN2\n", "line 3", "n/a"),
    "a spreadsheet error": (CLEAN.replace("60\t30", "#REF!\t30"), "line 4", "#REF!"),
    "another alphabet": (lines("", "{s}", ["\u0441\u043e\u043d"] * 10), "--stage-codes"),
    "times in volumes": ("start_volume,end_volume,stage\n1,60,W\n61,150,N2\n", "volume"),
    "more rows than volumes": (lines("volume,stage", "{i},{s}", ["W"] * 157), "157", "150"),
    "W beside 4": (lines("", "{s}", ["W"] * 4 + [4] * 6), "--stage-codes"),
    "an open quote": (CLEAN.replace("60\t30\tW", '60\t30\t"W'), "line 4", "quotation"),
    "a workbook": (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x81\x8d", "not a text file"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_named(tmp_path, fault):
    text, *words = FAULTS[fault]
    (problem,) = read(tmp_path, text).problems
    assert all(word in problem for word in ("labels.txt", *words)), problem


def test_a_spreadsheets_missing_value_keeps_its_place(tmp_path):
    text = lines("", "{s}", ["W", "#N/A", *EPOCHS[2:]])
    assert stretches(read(tmp_path, text))[1:] == [("unscored", 15, 15), ("W", 30, 30), EXPECTED[1]]


def test_rows_that_name_no_run_are_noted(tmp_path):
    assert "line 12: no run is task-rest" in read(tmp_path, SAME["with a run column"]).notes[0]


def test_one_hypnogram_cannot_score_two_runs(tmp_path):
    stub_run(tmp_path, "sub-01_task-rest")
    assert "would score both" in read(tmp_path, SAME["bare"]).problems[0]


def test_run_numbers_survive_a_spreadsheet(tmp_path):
    for number in ("01", "02"):
        stub_run(tmp_path, f"sub-01_task-sleep_run-{number}")
    write(tmp_path / "all.csv", "subject,run,onset,duration,stage\n1,1,0,300,W\n1,2,0,300,R\n")
    assert stretches(plans(tmp_path, "--stages", "all.csv")[0]) == [("W", 0, 150), ("REM", 0, 150)]


def test_check_prints_volumes_and_writes_segments(tmp_path, capsys):
    stub_run(tmp_path / "bids", "sub-01_task-game")
    read(tmp_path / "bids", events((0, 10, "N2"), (10, 90, "W"), (100, 200, "N2")), name=EVENTS)
    assert run(tmp_path / "bids", tmp_path / "out", "check") == 0
    printed = capsys.readouterr()
    words = " ".join(printed.out.split())
    assert "scored W scored N2 sub-01 0 100 0 0 45 105" in words and "'N2' N2 1" in words
    assert "task-game_bold.nii.gz is left out" in printed.err
    bold = "sub-01/func/sub-01_task-sleep_bold.nii.gz"
    assert (tmp_path / "out/sub-01/sub-01_segments.tsv").read_text().splitlines() == [
        "bold\tstage\tfirst_volume\tn_volumes\tused\treason",
        f"{bold}\tN2\t0\t5\tfalse\tshorter than 7 volumes",
        f"{bold}\tW\t5\t45\tfalse\tfewer than 100 volumes in this stage",
        f"{bold}\tN2\t50\t100\ttrue\tn/a",
    ]
    assert (
        json.loads((tmp_path / "out/dataset_description.json").read_text())["DatasetType"]
        == "derivative"
    )
