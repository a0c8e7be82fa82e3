"""Flight-recorder dumps as a source. These are made up; test_corpus.py and tests/interop have real ones."""

import gzip
import os
import pickle

import pytest
from flight_recorder import EPOCH, Job, as_json, only_active
from harness import ROOT, finding

COPIED = 10**7  # seconds later


def with_absent(rank, size=4, **options):
    job = Job(size, **options)
    for other in job.but(rank):
        other.wait("all_reduce")
    return job


def explain(machine, job, name="dumps", **options):
    return machine.json("explain", job.save(machine.folder / name, **options))


def blame(diagnosis):
    hang = finding(diagnosis, "hang")
    assert diagnosis["verdict"] == "problem" and hang["gpus"] == []
    return hang["cause"], hang["facts"].get("suspect_ranks", [])


def notes(diagnosis):
    return " ".join(diagnosis["notes"])


def no_hang(diagnosis):
    assert (diagnosis["verdict"], diagnosis["findings"]) == ("inconclusive", [])
    return notes(diagnosis)


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_an_absent_rank_is_named_with_its_last_line(machine, backend):
    hang = finding(explain(machine, with_absent(2, backend=backend)), "hang")
    assert hang["summary"] == "Hung: 3 ranks wait for rank 2, which never called all_reduce."
    assert (hang["cause"], hang["severity"], hang["confidence"]) == ("rank-absent", "critical", "high")
    facts = hang["facts"]
    assert (facts["suspect_ranks"], facts["waiting_ranks"], facts["collective_sequence"]) == ([2], [0, 1, 3], 4)
    assert not facts["is_at_first_collective"]
    assert [(spot["function"], spot["line"]) for spot in hang["where"]] == [("step", 10), ("step", 20)]
    assert [(group["ranks"], group["suspect"]) for group in hang["ranks"]] == [([2], True), ([0, 1, 3], False)]
    assert "only where the last collective was called" in " ".join(hang["evidence"])


def test_every_way_of_saving_and_naming_reads_alike(machine):
    job = with_absent(1)
    ways = [
        ("rank_{}.json", as_json),
        ("job7_{}_20260301.pkl", pickle.dumps),
        ("t{}.pkl.gz", lambda dump: gzip.compress(pickle.dumps(dump, 5))),
        ("rank{0}_pid4{0}1", lambda dump: b"\xef\xbb\xbf" + as_json(dump)),
    ]
    for number, (name, encode) in enumerate(ways):
        folder = job.save(machine.folder / f"way{number}", name, encode=encode)
        assert blame(machine.json("explain", folder)) == ("rank-absent", [1]), name
        assert blame(machine.json("explain", *folder.iterdir())) == ("rank-absent", [1]), name
    job.save(machine.folder / "nodes/a", ranks=job[:2])
    job.save(machine.folder / "nodes/b", ranks=job[2:])
    assert blame(machine.json("explain", "nodes")) == blame(machine.json("explain", "nodes/a", "nodes/b"))
    assert blame(machine.json("explain", "nodes")) == ("rank-absent", [1])


def test_more_files_than_can_be_merged(machine):
    folder = with_absent(517, 520, backend="gloo", warm_up=1).save(machine.folder / "dumps")
    assert blame(machine.json("explain", *folder.iterdir())) == ("rank-absent", [517])


def test_a_recording_a_report_and_a_merge_say_the_same(machine):
    folder = with_absent(3).save(machine.folder / "dumps")
    machine.write("dumps/notes.txt", "mine")
    machine.run("record", folder, "-o", "hang.gpuwhy")
    direct, replayed = machine.json("explain", folder), machine.json("explain", "hang.gpuwhy")
    assert direct["source"]["kind"] == "flight-recorder"
    assert (direct["findings"], direct["notes"]) == (replayed["findings"], replayed["notes"])
    machine.run("report", folder, "-o", "hang.html")
    assert "3 ranks wait for rank 3" in (machine.folder / "hang.html").read_text()
    assert machine.text("explain", "hang.gpuwhy").startswith("4 flight-recorder dumps")
    machine.run("explain", folder, "--fail-on", "critical", status=3)
    assert "See 'gpuwhy explain'" in machine.error("status", folder)
    merged = machine.json("explain", folder, ROOT / "tests/logs/nvidia-smi-csv.csv")
    assert merged["gpus"] and finding(merged, "hang")["facts"]["suspect_ranks"] == [3]


@pytest.mark.parametrize("keep", [list, only_active, lambda entries: entries[-2:]], ids=["all", "active", "wrapped"])
def test_waits_are_followed_through_groups_and_transfers(machine, keep):
    job = Job(6, {"1": [1, 3], "2": [3, 4, 5]})
    for rank in (0, 2):
        job[rank].wait("all_reduce")
    job[1].wait("recv 0<-1", "1")
    for rank in (3, 4):
        job[rank].wait("_all_gather_base", "2")
        job[rank].wait("all_reduce")
    diagnosis = explain(machine, job, keep=keep)
    assert blame(diagnosis) == ("rank-absent", [5])
    labels = finding(diagnosis, "hang")["facts"]["wait_labels"]
    assert labels[0] == "ranks 3-4 wait for rank 5 in _all_gather_base #4 of process group 2"
    assert "rank 1 waits for rank 3 in recv of process group 1" in labels


def test_the_first_collective_is_told(machine):
    assert finding(explain(machine, with_absent(0, warm_up=0)), "hang")["facts"]["is_at_first_collective"]


@pytest.mark.parametrize("keep", [list, only_active])
def test_the_parts_of_a_finished_batch_are_no_waits(machine, keep):
    job = Job(3, {"1": [0, 1, 2]})
    for rank in job:
        for _ in range(2):
            rank.wait(f"send {rank.rank}->{(rank.rank + 1) % 3}", "1")
            rank.wait(f"recv {rank.rank}<-{(rank.rank - 1) % 3}", "1", count=0)
            rank.call("coalesced", "1", count=0)
        rank.wait("_broadcast_oop", sizes=[[rank.rank]])
        rank.call("ALLGATHER_coalesced", count=0)
    no_hang(explain(machine, job, keep=keep))
    for rank in job.but(1):
        rank.wait("all_reduce")
    assert blame(explain(machine, job, keep=keep)) == ("rank-absent", [1])


def test_old_versions_are_read(machine):
    def one_counter(dump):
        for entry in dump["entries"]:
            entry["seq_id"] = entry.pop("collective_seq_id") + entry.pop("p2p_seq_id")
            del entry["process_group"], entry["timeout_ms"], entry["is_p2p"]
        return pickle.dumps(dump["entries"], 2)

    assert blame(explain(machine, with_absent(1), encode=one_counter)) == ("rank-absent", [1])
    # Transfers moved that counter, so rank 2's lower number does not make it late.
    job = Job()
    job[0].call("send 0->1")
    job[1].call("recv 1<-0")
    for rank in job.but(3):
        rank.wait("all_reduce")
    assert blame(explain(machine, job, encode=one_counter)) == ("rank-absent", [3])


@pytest.mark.parametrize(
    ("name", "odd", "differs"),
    [
        ("broadcast", {}, "operation"),
        ("all_reduce", {"sizes": [[5]]}, "shapes"),
        ("all_reduce", {"dtype": "Half"}, "types"),
    ],
)
def test_a_call_that_differs_is_named(machine, name, odd, differs):
    for size in (4, 2):  # of two, it is the one that departs from the earlier calls
        job = with_absent(0, size)
        job[0].wait(name, line=30, **odd)
        diagnosis = explain(machine, job, f"of{size}")
        assert blame(diagnosis) == ("collective-mismatch", [0])
        hang = finding(diagnosis, "hang")
        assert (hang["facts"]["mismatch"], hang["where"][0]["line"]) == (differs, 30)


def test_a_mismatch_that_the_job_got_past_is_not_the_cause(machine):
    job = Job()
    for rank in job:
        rank.call("all_reduce", dtype="Int" if rank.rank == 1 else "Float")
        rank.call("barrier")
    assert "rank 1 called all_reduce of Int [4]" in no_hang(explain(machine, job))
    for rank in job.but(3):
        rank.wait("all_reduce", sizes=[[None if rank.rank == 0 else 4]])
    diagnosis = explain(machine, job)
    assert blame(diagnosis) == ("rank-absent", [3])
    assert "rank 1 called all_reduce of Int [4]" in " ".join(finding(diagnosis, "hang")["evidence"])


def test_two_new_calls_that_differ_have_no_suspect(machine):
    job = Job(2)
    job[0].wait("broadcast")
    job[1].wait("reduce")
    assert blame(explain(machine, job)) == ("collective-mismatch", [])


def test_shapes_that_may_differ_are_no_mismatch(machine):
    job = Job()
    for rank in job:
        own = [[rank.rank + 1]]
        rank.call("all_to_all", sizes=own, outputs=[[4 - rank.rank]])
        rank.call("gather", sizes=own)
        rank.call("scatter", sizes=own)
        rank.call("all_gather", sizes=own, outputs=[[10]])
        rank.call("all_reduce", sizes=[[2, 3] if rank.rank else [6]])
    for rank in job.but(2):
        rank.wait("all_to_all", sizes=[[rank.rank]])
    assert blame(explain(machine, job)) == ("rank-absent", [2])
    job[2].wait("all_to_all", sizes=[[2]], outputs=[[3]])
    assert blame(explain(machine, job)) == ("collective-mismatch", [])


def test_transfers_that_cannot_meet(machine):
    def pair(name, second, **options):
        job = Job(2)
        job[0].wait("send 0->1")
        job[1].wait(second, **options)
        return finding(explain(machine, job, name), "hang")["facts"]

    assert pair("both-send", "send 1->0")["wait_pattern"] == "circle"
    assert pair("sizes", "recv 1<-0", sizes=[[9]])["mismatch"] == "shapes"


def test_groups_used_in_opposite_orders(machine):
    job = Job(2, {"1": [0, 1]})
    for rank, order in zip(job, ("01", "10")):
        for group in order:
            rank.wait("all_reduce", group)
    assert "in a cycle" in finding(explain(machine, job), "hang")["summary"]


def test_the_network_is_blamed_only_when_every_gpu_has_started(machine):
    def with_states(*states):
        job = Job()
        for rank, state in zip(job, states):
            rank.call("all_reduce", state=state)
        return blame(explain(machine, job))

    assert with_states(*["started"] * 4) == ("network", [])
    assert with_states(*["scheduled"] * 4) == (None, [])
    assert with_states("started", "scheduled", "started", "started") == (None, [1])


def test_a_gpu_that_never_finished_what_its_peers_did(machine):
    job = Job()
    for rank in job:
        rank.call("all_reduce", state="scheduled" if rank.rank == 2 else "completed")
        rank.wait("all_reduce")
    hang = finding(explain(machine, job), "hang")
    assert hang["facts"]["stalled_ranks"] == [2] and hang["summary"].endswith("rank 2, whose GPU stopped.")


def test_gloo_calls_that_timed_out_read_as_finished(machine):
    job = Job(backend="gloo")
    for rank in job.but(1):
        rank.call("all_reduce")
    assert blame(explain(machine, job, later=601)) == ("rank-absent", [1])


def test_a_gloo_call_that_a_peer_has_finished_is_no_hang(machine):
    job = Job(backend="gloo")
    for rank in job:
        rank.call("all_reduce", state="scheduled" if rank.rank < 2 else "completed")
    assert explain(machine, job, later=12)["findings"] == []


def test_a_rank_with_no_dump_is_suspected_and_one_with_a_damaged_dump_is_not(machine):
    job = with_absent(2)
    diagnosis = explain(machine, job, ranks=job.but(2))
    assert blame(diagnosis) == ("rank-absent", [2]) and finding(diagnosis, "hang")["confidence"] == "medium"
    whole = pickle.dumps(job[2].dump(), 2)
    for content, reason in [(whole[:-40], "cut short"), (b"", "it is empty"), (gzip.compress(whole)[:-30], "in part")]:
        machine.write("dumps/trace_2", content)
        diagnosis = machine.json("explain", "dumps")
        assert blame(diagnosis) == (None, []) and finding(diagnosis, "hang")["facts"]["ranks_with_unusable_dump"] == [2]
        assert "dumps/trace_2 cannot be read" in notes(diagnosis) and reason in notes(diagnosis)
    job.save(machine.folder / "dumps", ranks=[job[2]])
    machine.write("dumps/trace_0", whole[:-40])
    (machine.folder / "dumps/trace_1").unlink()
    assert blame(machine.json("explain", "dumps")) == ("rank-absent", [2])
    assert blame(machine.json("explain", "dumps/trace_3")) == (None, [])


def test_other_files_are_skipped(machine):
    folder = with_absent(1).save(machine.folder / "dumps")
    machine.write("dumps/slurm-4711.out", "hello")
    machine.write("dumps/weights_0.pkl", pickle.dumps({"weights": [1.5]}))
    os.mkfifo(folder / "ask0.pipe")
    diagnosis = machine.json("explain", folder)
    assert blame(diagnosis) == ("rank-absent", [1])
    assert diagnosis["notes"] == ["Skipped ask0.pipe, slurm-4711.out and weights_0.pkl: not dumps."]


def test_of_two_jobs_only_the_newest_is_explained(machine):
    old, new = with_absent(0, 8, epoch=EPOCH - 900), with_absent(3)
    for number, name in enumerate(["trace_{}", "old_{}"]):
        old.save(machine.folder / f"dumps{number}", name)
        diagnosis = explain(machine, new, f"dumps{number}")
        assert blame(diagnosis) == ("rank-absent", [3]) and "newest job" in notes(diagnosis)
    # The dead rank's file is still that of the last attempt, in which it waited in the same collective.
    with_absent(0, epoch=EPOCH - 900).save(machine.folder / "again")
    diagnosis = explain(machine, new, "again", ranks=new.but(3))
    assert blame(diagnosis) == ("rank-absent", [3]) and "again/trace_3" in notes(diagnosis)


def test_another_jobs_dump_with_no_calls_in_it_blames_nobody(machine):
    """Such a dump has no time of its own."""
    job = with_absent(3, groups={"1": [0, 1]})
    further, regrouped = Job(groups={"1": [0, 1]}, warm_up=100), Job(groups={"1": [1, 2]})
    job.save(machine.folder / "further", keep=only_active)
    assert "different runs" in no_hang(explain(machine, further, "further", ranks=[further[1]], keep=only_active))
    job.save(machine.folder / "regrouped", keep=only_active)
    diagnosis = explain(machine, regrouped, "regrouped", ranks=[regrouped[1]], keep=only_active)
    assert blame(diagnosis) == ("rank-absent", [3]) and "regrouped/trace_1" in notes(diagnosis)


def test_a_job_that_is_not_stuck_has_no_finding(machine):
    assert "No rank in the dumps waits" in no_hang(explain(machine, Job()))
    assert "Inconclusive. These dumps show no hang." in machine.text("explain", "dumps")
    assert "TORCH_FR_BUFFER_SIZE" in no_hang(explain(machine, Job(warm_up=0)))
    assert "still running" in no_hang(explain(machine, with_absent(1), later=0.1))
    job = Job()
    for rank in job:
        for _ in range(5 * rank.rank):
            rank.call("all_reduce")
        rank.wait("all_reduce")
    assert "made progress between" in no_hang(explain(machine, job, later=COPIED))


def test_a_wait_that_may_be_short_is_only_suspected(machine):
    for job, later in [(with_absent(1), 3), (with_absent(None), COPIED)]:
        diagnosis = explain(machine, job, later=later)
        assert diagnosis["verdict"] == "inconclusive" and "Possibly hung" in finding(diagnosis, "hang")["summary"]


def test_ranks_that_cannot_be_told(machine):
    content = pickle.dumps(Job()[0].dump())
    for name in ("trace.pkl", "trace_18511", "trace_7"):
        assert "cannot tell whose dump" in machine.error("explain", machine.write(name, content))
    assert "only its file name says which rank" in machine.error("explain", "-", stdin=content)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_that_would_run_code_is_refused(machine, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(machine.folder / "ran"),)

    path = machine.write("trace_0", pickle.dumps({**Job()[0].dump(), "extra": Trap()}, protocol))
    assert "could run code" in machine.error("explain", path) and not (machine.folder / "ran").exists()


def test_pickles_that_are_cheap_to_write_and_dear_to_walk(machine):
    blown, cycle = [[1] * 50], []
    for _ in range(60):
        blown = [blown] * 50
    cycle.append(cycle)
    dump = Job()[0].dump()
    dump["entries"] = [{**dump["entries"][0], "input_sizes": blown, "frames": cycle}] * 1000
    no_hang(machine.json("explain", machine.write("trace_0", pickle.dumps(dump, 2))))
    for content, reason in [
        (b"\x80\x02" + b"(" * 500, "nested more than"),
        (b"\x80\x02Nr\xff\xff\xff\xff.", "damaged at byte 3"),
        (b"\x80\x02X\xff\xff\xff\xff", "cut short"),
        (pickle.dumps({"weights": [1.5]}), "no list of entries"),
        (as_json(Job()[0].dump())[:-9], "JSON is damaged"),
    ]:
        assert reason in machine.error("explain", machine.write("trace_0", content))
