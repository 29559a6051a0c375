"""Teams of threads, which talk only over loopback."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from jaxbandits.errors import InputError
from jaxbandits.study import links
from jaxbandits.study.links import Address
from jaxbandits.study.team import PartnerStoppedError, Seat, joining
from tests.study.commands import RUN, jaxbandits


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(links, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(links, "JOIN_SECONDS", 30)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return Address(*server.getsockname())


@pytest.fixture
def member(address):
    def exchange(team):
        told = team.from_leader("topic", {"from": team.index})
        team.report("done")
        return told

    def live(index, size, work):
        with joining(threading.Event(), Seat(address, index, size)) as team:
            return work(team)

    with ThreadPoolExecutor(8) as pool:
        yield lambda index, size, work=exchange: pool.submit(live, index, size, work)


def test_partners_may_start_first_and_all_hear_the_leader(member):
    team = [member(index, 4) for index in (3, 1, 0, 2)]
    assert [one.result() for one in team] == [{"from": 0}] * 4


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (InputError("no such file."), "no such file"),
        (MemoryError(), "MemoryError"),
        (SystemExit(1), "it was interrupted"),
    ],
)
def test_all_learn_why_one_stopped(member, error, reason):
    def fail(team):
        raise error

    others = [member(0, 3), member(1, 3)]
    failing = member(2, 3, fail)
    assert failing.exception() is error
    for other in others:
        with pytest.raises(PartnerStoppedError, match=f"process 2 stopped: {reason}"):
            other.result()


def test_strangers_and_misfits_are_turned_away_while_the_leader_waits_on(member, address):
    team = [member(0, 3)]
    second = links.leader(address, 1, 3, lambda: None)
    with socket.create_connection(address) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert "expects 3 processes, not 2" in str(member(1, 2).exception())
    assert "another process has the id 1" in str(member(1, 3).exception())
    # All of 127.0.0.0/8 is this machine, so a leader on every interface would answer here.
    with pytest.raises((ConnectionRefusedError, TimeoutError)):
        socket.create_connection(("127.0.0.2", address.port), 1)
    second.send(["done", None])
    assert [one.exception() for one in (*team, member(2, 3))] == [None] * 2
    second.close()


@pytest.mark.parametrize("index", [0, 1])
def test_a_wait_for_partners_ends(member, monkeypatch, index):
    monkeypatch.setattr(links, "JOIN_SECONDS", 0.05)
    with pytest.raises(TimeoutError, match=f"process {1 - index} did not"):
        member(index, 2).result()


@pytest.mark.usefixtures("in_a_folder")
@pytest.mark.parametrize(("index", "message"), [(0, "already in use"), (1, "another program")])
def test_a_port_in_use_is_a_message(address, monkeypatch, index, message):
    monkeypatch.setattr(links, "GREETING_SECONDS", 0.05)
    with socket.create_server(address):
        command = f"{RUN} out --coordinator {address} --processes 2 --process-id {index}"
        error = jaxbandits(command, status=2).stderr.splitlines()[-1]
    assert message in error
    assert str(address) in error


@pytest.mark.usefixtures("in_a_folder")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("index", [0, 1])
def test_a_signal_ends_the_wait_for_partners(address, monkeypatch, index, number):
    monkeypatch.setattr("jaxbandits.study.team.Team.check", lambda _: os.kill(os.getpid(), number))
    command = f"{RUN} out --coordinator {address} --processes 2 --process-id {index}"
    assert "Interrupted" in jaxbandits(command, status=128 + number).stderr
