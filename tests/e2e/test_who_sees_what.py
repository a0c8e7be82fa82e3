"""Whose command lines and names each client of `serve` is given."""

import json
import os
import pwd
import socket
import subprocess

import pytest
from alerting import WARM_RULE
from harness import wait_until
from procfs import add_process, listed
from served import serve

pytestmark = [pytest.mark.threads, pytest.mark.skipif(os.geteuid() != 0, reason="only root can ask as other users")]

ANN, BOB = 60001, 60002
PAST = "explain", "report", "samples"


def ask(served, path, user=0, head="HTTP/1.1"):
    """A socket is the user's who made it."""
    os.seteuid(user)
    try:
        connection = socket.socket()
    finally:
        os.seteuid(0)
    with connection:
        connection.connect(("127.0.0.1", int(served.url.rpartition(":")[2])))
        connection.sendall(f"GET {path} {head}\r\nConnection: close\r\n\r\n".encode())
        answer, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b" 200 " in answer, body
    if "samples" in path:
        body = subprocess.run(["zstd", "-d"], input=body, capture_output=True, check=True).stdout
    return body


def scripts_in(served, route, *arguments, **options):
    body = ask(served, "/api/v1/" + route, *arguments, **options)
    return {name for name in ("ann", "bob") if f"{name}s_idea".encode() in body}


def two_jobs(machine, config=""):
    for pid, user, name in ((7, ANN, "ann"), (8, BOB, "bob")):
        add_process(machine, pid, f"python {name}s_idea.py")
        machine.write(f"root/proc/{pid}/status", "Uid:" + f"\t{user}" * 4 + "\n")
    machine.driver(*({"load": "busy", "processes": [listed(pid)]} for pid in (7, 8)))
    served = serve(machine, "--interval", "0.2", "--sysroot", "root", config=config)
    served.headers = {"Authorization": "Bearer sesame"}
    wait_until(lambda: served.get("/api/v1/explain")[1].count(b"s_idea") > 1)
    return served


def test_a_servers_user_and_model_are_as_private_as_its_command_line(machine):
    add_process(machine, 7, "vllm serve /models/anns_idea")
    machine.write("root/proc/7/status", "Uid:" + f"\t{ANN}" * 4 + "\n")
    machine.driver({"load": "busy", "processes": [listed(7)]})
    served = serve(machine, "--interval", "0.2", "--sysroot", "root")
    wait_until(lambda: served.api("status").get("servers") and b'"servers"' in served.get("/api/v1/explain")[1])
    for route in PAST:
        assert [scripts_in(served, route, user) for user in (ANN, BOB)] == [{"ann"}, set()], route


def test_past_command_lines_go_to_their_owner_and_root_and_running_ones_to_any_person(machine):
    served = two_jobs(machine)
    for route in PAST:
        seen = [scripts_in(served, route, user) for user in (0, ANN, BOB, 60003)]
        assert seen == [{"ann", "bob"}, {"ann"}, {"bob"}, set()], route
    assert scripts_in(served, "status", 60003) == {"ann", "bob"}
    assert scripts_in(served, "status", pwd.getpwnam("daemon").pw_uid) == set()
    wait_until(lambda: f'user="{ANN}"'.encode() in ask(served, "/metrics", pwd.getpwnam("daemon").pw_uid))
    assert [json.loads(ask(served, "/api/v1/info", user))["shows_private"] for user in (0, ANN)] == [True, False]


def test_an_alert_names_its_job_only_to_who_may_see_that_job(machine):
    served = two_jobs(machine, WARM_RULE.replace("70", "0"))
    wait_until(lambda: len(served.api("alerts")["alerts"]) == 2)
    seen = [scripts_in(served, "alerts", user) for user in (0, ANN, BOB, 60003)]
    assert seen == [{"ann", "bob"}, {"ann"}, {"bob"}, set()]
    proxied = json.loads(ask(served, "/api/v1/alerts", head="HTTP/1.1\r\nX-Real-IP: 192.0.2.1"))["alerts"]
    assert [alert["jobs"] for alert in proxied] == [
        [{"user": None, "owner": None, "pid": pid, "command": None}] for pid in (7, 8)
    ]


def test_the_group_that_may_read_the_history_sees_all(machine):
    history = machine.folder / "state/gpuwhy/history"
    history.mkdir(parents=True)
    member = pwd.getpwnam("daemon")
    os.chown(history, 0, member.pw_gid)
    history.chmod(0o750)
    served = two_jobs(machine)
    assert scripts_in(served, "explain", member.pw_uid) == {"ann", "bob"}
    assert scripts_in(served, "explain", pwd.getpwnam("bin").pw_uid) == set()


def test_a_request_through_a_proxy_is_not_local_even_if_root_runs_the_proxy(machine):
    served = two_jobs(machine, '[serve]\nallowed_hosts = ["gpus.example"]')
    wait_until(lambda: served.metrics()["gpuwhy_owner_info"])
    signs = "X-Forwarded-For: 192.0.2.1", "Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "Host: gpus.example"
    for head in ["HTTP/1.0", *(f"HTTP/1.1\r\n{sign}" for sign in signs)]:
        assert not any(scripts_in(served, route, head=head) for route in (*PAST, "status")), head
        assert str(ANN).encode() + b'"' not in ask(served, "/metrics", head=head)


def test_the_token_shows_all_to_anyone(machine):
    machine.write("token", "sesame")
    served = two_jobs(machine, '[serve]\ntoken_file = "token"')
    head = "HTTP/1.1\r\nX-Forwarded-For: 192.0.2.1\r\nAuthorization: Bearer sesame"
    assert scripts_in(served, "explain", 60003, head) == {"ann", "bob"}
