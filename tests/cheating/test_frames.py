"""A party changes the frames that it sends its peers during a job."""

import pytest

import tercet
from tests.cheating.cheat import PARTIES, Cheat, kind_of, peers_of
from tests.cheating.models import OTHER_X, OVERFLOWING_X, X, Y, answer
from tests.cheating.wire import MESSAGES, flipped

Frame = MESSAGES["PeerFrame"]


def flip(frame, _):
    match frame.WhichOneof("kind"):
        case "data":
            frame.data = flipped(frame.data)
        case "opening":
            frame.opening.nonce = flipped(frame.opening.nonce)
        case "hello":
            frame.hello.attempt = flipped(frame.hello.attempt)
        case "start":  # It is empty, and its tag is one bit from an Opening's.
            frame.opening.SetInParent()
        case kind:
            raise NotImplementedError(kind)


def in_place_of(target, lie):
    """A cheat that lies in the one frame that stands where `target` did in an honest job."""

    def once(frame, sent):
        chosen = sent.call.method == "Link" and sent.position == target.position
        return lie(frame, sent) if chosen else None

    return Cheat(target.sender, None, once, to=[target.receiver])


def data_frames(honest, party, peer):
    return [sent for sent in honest.sent("data", by=party) if sent.receiver == peer]


def test_an_honest_job_passes_through_the_relay(quartet, job, honest):
    assert len(honest.jobs) == 1
    assert not honest.finders
    links = [{call.caller, call.party} for call in honest.calls if call.method == "Link"]
    assert len(links) == 6
    assert all({party, peer} in links for party in PARTIES for peer in peers_of(party))
    quartet.watch(lambda: job(OTHER_X)).assert_right(answer(OTHER_X))
    with pytest.raises(tercet.RefusedError, match="node '"):
        job(OVERFLOWING_X)


@pytest.mark.parametrize("echoes", [False, True])
def test_a_cheat_that_tells_no_lie_is_not_caught(quartet, job, party, echoes):
    cheat = Cheat(party, None, lambda *_: None, echoes=echoes)
    quartet.watch(job, cheat).assert_right(Y)
    assert not cheat.told


def test_a_flipped_bit_in_any_frame_stops_the_job_whatever_the_secrets(quartet, job, honest, party):
    assert {kind_of(sent) for sent in honest.frames(party)} >= {"opening", "hello", "data"}
    for number, target in enumerate(honest.frames(party)):
        other = OVERFLOWING_X if number % 2 else OTHER_X
        first, second = (
            quartet.attempt(lambda x=x: job(x), in_place_of(target, flip)) for x in (X, other)
        )
        for outcome in (first, second):
            outcome.assert_caught()
            assert outcome.finders - {party}
        assert str(first.error) == str(second.error), target
        if "final check" in str(first.error):
            assert first.finders == second.finders


@pytest.mark.parametrize(
    ("party", "peer", "finder", "step"), [(0, 2, 2, 1), (1, 3, 3, 2), (1, 2, 3, 2), (2, 1, 3, 2)]
)
def test_after_changed_data_nothing_is_released_and_no_later_tag_is_sent(
    quartet, job, honest, party, peer, finder, step
):
    target = data_frames(honest, party, peer)[0]
    for x in (X, OVERFLOWING_X):
        outcome = quartet.attempt(lambda x=x: job(x), in_place_of(target, flip))
        outcome.assert_caught(f"step {step} of the job's final check")
        assert outcome.finders == {finder}
        assert not outcome.sent("InferResponse")
        # With this tag, party 0 could test a guess at the secrets.
        assert data_frames(honest, 3, 0)
        assert not data_frames(outcome, 3, 0)


MISSHAPEN = {
    "recut": lambda frame, _: [Frame(data=flipped(frame.data)[:1]), Frame(data=frame.data[1:])],
    "long": lambda frame, _: [Frame(data=frame.data + b"\0")],
    "empty": lambda frame, _: [Frame(data=b"")],
    "of no kind": lambda frame, _: [Frame()],
    "a Turn": lambda frame, _: [Frame(turn={}), frame],
    "a Start": lambda frame, _: [Frame(start={}), frame],
    "repeated": lambda frame, _: [frame, frame],
    "bundled twice": lambda frame, _: [Frame(bundle={"data": [frame.data] * 2})],
}


@pytest.mark.parametrize("shape", MISSHAPEN)
def test_a_misshapen_or_added_frame_is_caught(quartet, job, honest, party, shape):
    # The link that carries most, where a later frame follows the first.
    frames = max((data_frames(honest, party, peer) for peer in peers_of(party)), key=len)
    outcome = quartet.attempt(job, in_place_of(frames[0], MISSHAPEN[shape]))
    if len(frames) == 1:  # Nobody reads what follows a link's last frame.
        outcome.assert_caught_or_right(Y)
    else:
        outcome.assert_caught()


def test_frames_of_an_earlier_job_do_not_pass(quartet, job, honest, party):
    earlier = {(sent.receiver, sent.position): sent.message for sent in honest.frames(party)}
    replay = Cheat(party, "data", lambda _, sent: [earlier[sent.receiver, sent.position]])
    quartet.attempt(job, replay).assert_caught("final check")


def test_a_party_that_leaves_out_its_opening_is_caught(quartet, job, party):
    silent = Cheat(party, "opening", lambda *_: [], to=peers_of(party)[:1])
    quartet.attempt(job, silent).assert_caught("out of turn")


def test_a_party_that_withholds_data_only_stalls_its_own_job(quartet, model, job):
    silent = Cheat(1, "data", lambda *_: [])
    outcome = quartet.attempt(lambda: model.run(None, {"x": X}, timeout=2), silent)
    assert isinstance(outcome.error, tercet.UnavailableError)
    assert not outcome.sent("InferResponse")
    quartet.watch(job).assert_right(Y)


def test_a_flood_of_frames_is_not_kept(quartet, job, honest):
    """Party 2 waits for party 0 to finish, and reads all that comes meanwhile."""
    flood = [Frame(data=bytes(1 << 18))] * 300
    last = data_frames(honest, 0, 2)[-1]
    outcome = quartet.attempt(job, in_place_of(last, lambda frame, _: [frame, *flood]))
    outcome.assert_caught("out of turn")
    assert outcome.finders == {2}


def test_a_flood_of_pieces_is_not_kept(quartet, job):
    flood = [MESSAGES["InferResponse"](data=bytes(1 << 20))] * 80
    # Had the client read it all, it would have found that two pieces differ.
    outcome = quartet.attempt(job, Cheat(3, "InferResponse", lambda last, _: [*flood, last]))
    outcome.assert_caught("describe the job's outputs differently")
