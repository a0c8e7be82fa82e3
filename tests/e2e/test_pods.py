"""Pods' names and GPUs, from a real gRPC server on a Unix socket."""

import json
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from harness import GPUWHY, finding, ids
from kubelet import Kubelet, pod
from procfs import POD_UID, add_process, listed, pod_cgroup

pytestmark = pytest.mark.threads

A, B = "GPU-aaaaaaaa-0000-0000-0000-000000000000", "GPU-bbbbbbbb-0000-0000-0000-000000000000"
OTHER_UID = POD_UID[:-1] + "b"


@pytest.fixture
def kubelet(machine):
    machine.write("root/proc/stat", "")
    # A test's own folder can be longer than a socket's path may be.
    with tempfile.TemporaryDirectory() as folder:
        server = Kubelet(Path(folder) / "kubelet.sock")
        server.options = ("--sysroot", "root", "--kubelet-socket", server.socket)
        yield server
        server.close()


def given(gpu):
    return {entry["owner"]["label"]: entry["idle"] for entry in gpu["allocations"]}


def pods_of(gpu):
    return {process["pid"]: process["owner"]["pod"] for process in gpu["processes"]}


def test_a_pod_that_holds_a_gpu_and_runs_nothing_is_seen_live_and_on_replay(machine, kubelet):
    add_process(machine, 7, cgroup=pod_cgroup())
    machine.driver({"uuid": A, "load": "busy", "processes": [listed(7)]}, {"uuid": B})
    kubelet.answer = [pod("train-0", A), pod("notebook", B), pod("coredns", namespace="kube-system")]
    lines = machine.text("status", *kubelet.options).splitlines()
    assert "root [pod ml/train-0]: python train.py (pid 7)" in lines[1] and "allocated" not in lines[1]
    assert lines[2].endswith("allocated to pod ml/notebook (runs nothing)")

    machine.run("record", "-o", "node.gpuwhy", "--for", "8s", *kubelet.options)
    idle = finding(machine.json("explain", "node.gpuwhy"), "idle-held")
    assert (idle["cause"], idle["gpus"], idle["suspected"]) == ("allocated", [B], True)
    assert "pod ml/notebook" in idle["summary"]
    for name, gpu in [("notebook", B), ("ml/notebook", B), ("train-0", A)]:
        assert [each["id"] for each in machine.json("explain", "node.gpuwhy", "--job", name)["gpus"]] == [gpu]
    assert "--job matches nothing" in machine.error("explain", "node.gpuwhy", "--job", "other/notebook")
    assert [row["allocated_to"] for row in machine.export("node.gpuwhy")[-2:]] == ["ml/train-0", "ml/notebook"]
    machine.run("report", "node.gpuwhy", "-o", "node.html")
    assert "none of its processes was seen" in (machine.folder / "node.html").read_text()


def test_a_pod_that_works_on_one_of_its_two_gpus_leaves_one_unused(machine, kubelet):
    add_process(machine, 7, cgroup=pod_cgroup())
    machine.driver({"uuid": A, "load": "busy", "processes": [listed(7)]}, {"uuid": B})
    kubelet.answer = [pod("train-0", A, B)]
    diagnosis = machine.json("explain", "--for", "8s", "--job", "train-0", *kubelet.options)
    assert finding(diagnosis, "unused-gpu")["gpus"] == [B] and "idle-held" not in ids(diagnosis)


def test_on_a_shared_gpu_a_process_is_named_only_by_its_own_evidence(machine, kubelet):
    add_process(machine, 7, cgroup=pod_cgroup(), HOSTNAME="a")
    add_process(machine, 8, cgroup=pod_cgroup(OTHER_UID), HOSTNAME="the-node")
    machine.driver({"uuid": A, "processes": [listed(7), listed(8)]})
    kubelet.answer = [pod("a", f"{A}::0", f"{A}::1"), pod("b", f"{A}::2"), pod("c", f"{A}::3")]
    (gpu,) = machine.json("status", *kubelet.options)["gpus"]
    assert pods_of(gpu) == {7: "a", 8: None}
    assert given(gpu) == {"pod ml/a": False, "pod ml/b": False, "pod ml/c": False}

    machine.write(f"root/var/log/pods/ml_b_{OTHER_UID}/main/0.log", "")
    (gpu,) = machine.json("status", *kubelet.options)["gpus"]
    assert pods_of(gpu) == {7: "a", 8: "b"}
    assert given(gpu) == {"pod ml/a": False, "pod ml/b": False, "pod ml/c": True}


def test_a_privileged_pod_is_not_taken_for_the_one_that_was_given_the_gpu(machine, kubelet):
    add_process(machine, 7, cgroup=pod_cgroup(), HOSTNAME="squatter")
    machine.driver({"uuid": A, "processes": [listed(7)]})
    kubelet.answer = [pod("rightful", A), pod("squatter")]
    (gpu,) = machine.json("status", *kubelet.options)["gpus"]
    assert pods_of(gpu) == {7: "squatter"} and given(gpu) == {"pod ml/rightful": True}


@pytest.mark.parametrize("gpu", [{"processes": [listed(4242)]}, {"readings": {"memory_used_mib": 30000}}])
def test_a_pod_is_not_called_idle_where_processes_cannot_be_seen(machine, kubelet, gpu):
    machine.driver({"uuid": A, **gpu})
    kubelet.answer = [pod("train-0", A)]
    (seen,) = machine.json("status", "--job", "train-0", *kubelet.options)["gpus"]
    assert given(seen) == {"pod ml/train-0": False} and seen["not_visible_memory_bytes"] > 0


def test_claims_and_device_nodes_name_gpus_and_other_devices_do_not(machine, kubelet):
    machine.driver({"uuid": A}, {"uuid": B})
    kubelet.answer = [
        pod("dra", claimed={"driver_name": "gpu.nvidia.com", "device_name": "gpu-1"}),
        pod("cdi", claimed={"cdi_devices": [{"name": f"k8s.gpu.nvidia.com/device={A}"}]}),
        pod("gke\x1b[2J", "nvidia1/vgpu2"),
        pod("nic", "0000:3b:00.2", "gpu-0", resource="example.com/sriov"),
        *[pod(f"filler-{number}-{'x' * 200}") for number in range(500)],  # more than one HTTP/2 window
    ]
    first, second = machine.json("status", *kubelet.options)["gpus"]
    assert set(given(first)) == {"pod ml/cdi"} and set(given(second)) == {"pod ml/dra", "pod ml/gke\ufffd[2J"}


def test_the_usual_socket_is_found_under_the_sysroot_and_is_not_missed(machine):
    machine.driver({"uuid": A})
    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "proc").mkdir()
        server = Kubelet(Path(root) / "var/lib/kubelet/pod-resources/kubelet.sock")
        server.answer = [pod("notebook", A)]
        try:
            assert "pod ml/notebook" in machine.text("status", "--sysroot", root)
        finally:
            server.close()
        server.socket.unlink(missing_ok=True)
        assert machine.run("status", "--sysroot", root).stderr == ""
        assert "No such file" in machine.run("status", "--kubelet-socket", server.socket).stderr


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (grpc.StatusCode.RESOURCE_EXHAUSTED, "gRPC status 8: rejected by rate limit"),
        (b"\x0a\x7fcut", "not a list of pods"),
        (None, "slow to answer"),
    ],
)
def test_a_broken_kubelet_is_told_of_and_the_gpus_are_still_read(machine, kubelet, answer, complaint):
    machine.driver({"uuid": A})
    kubelet.answer = answer
    result = machine.run("status", "--json", *kubelet.options)
    assert result.stderr.count(complaint) == 1 and json.loads(result.stdout)["gpus"][0]["state"] == "idle"


def test_ticks_go_on_while_the_kubelet_hangs(machine, kubelet):
    machine.driver({"uuid": A})
    kubelet.answer = None
    options = ("--watch", "--json", "--interval", "120ms", *kubelet.options)
    watch = machine.start(GPUWHY, "status", *options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    while kubelet.calls == 0:
        assert watch.stdout.readline()
    assert all(watch.stdout.readline() for _ in range(5)) and kubelet.calls == 1


def test_a_watch_follows_a_kubelet_that_restarts_with_other_pods(machine, kubelet):
    machine.driver({"uuid": A})
    kubelet.answer = [pod("old", A)]
    watch = machine.start(
        GPUWHY, "status", "--watch", "--json", "--for", "60s", *kubelet.options, stdout=subprocess.PIPE
    )
    assert any(b"ml/old" in line for line in watch.stdout)
    kubelet.close()
    restarted = Kubelet(kubelet.socket)
    restarted.answer = [pod("new", A)]
    try:
        assert any(b"ml/new" in line and b"ml/old" not in line for line in watch.stdout)
    finally:
        restarted.close()
