"""When another peer is asked. The calls here wait on events, and reach no network."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from yieldledger.ledger.fabric.gateway.calls import Pace


def test_a_stalled_call_runs_on_and_may_still_be_the_one_that_answers():
    second_asked, done = Event(), Event()

    def ask(target):
        if target == "second":
            second_asked.set()
            done.wait(60)
        return second_asked.wait(60)

    assert next(Pace(0.01, 60).in_turn(ask, ["first", "second"])) == ("first", True)
    done.set()


def test_a_call_isn_t_sent_again_while_others_ahead_of_it_succeed():
    pace, asked, its_turn = Pace(0.5, 60), [], Event()

    def queued(target):
        asked.append(target)
        return its_turn.wait(60)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(next, pace.in_turn(queued, ["first", "second"]))
        for _ in range(100):
            next(pace.in_turn(lambda _: its_turn.wait(0.01), ["first"]))
        its_turn.set()
        assert waiting.result() == ("first", True)
    assert asked == ["first"]
