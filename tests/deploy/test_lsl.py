import os
import socket
import sys
import time
import uuid
from pathlib import Path

import mne
import numpy as np
from mne_lsl.lsl import StreamInlet, protocol_version, resolve_streams
from mne_lsl.player import PlayerLSL

import mne_route
from mne_route import TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy import StreamingDecoder

CONFIG = """\
[ports]
IPv6 = disable
MulticastPort = {port}
PortRange = 0
[multicast]
ResolveScope = machine
AddressesOverride = {{127.0.0.1}}
ListenAddress = 127.0.0.1
Interfaces = {{127.0.0.1}}
[lab]
KnownPeers = {{}}
SessionID = {session}
[log]
file = {log}
"""


def test_a_replayed_file_is_decoded_and_its_end_is_noticed(run_offline, tmp_path):
    run_offline(__file__, tmp_path)


def test_the_live_example_runs(run_offline):
    run_offline(Path(__file__).parents[2] / "examples" / "plot_live_stream.py")


def confine(folder):
    """Point LSL at the loopback address alone, and make sure of it before any stream opens."""
    config, log, session = folder / "lsl_api.cfg", folder / "lsl.log", uuid.uuid4().hex
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        config.write_text(CONFIG.format(port=probe.getsockname()[1], session=session, log=log))
    os.environ["LSLAPICFG"] = str(config)
    # A first call loads the settings. At any error liblsl falls back on its network-wide
    # defaults, and then writes no log.
    protocol_version()
    assert f"Configuration loaded from {config}" in log.read_text()
    return session


def replay(folder):
    session = confine(folder)
    options = {"ch_names": 8, "duration": 1, "effect": 0.6}
    model = TriRouterClassifier(random_state=0)
    model.fit(simulate_motor_imagery(40, random_state=0, **options))
    trials = simulate_motor_imagery(4, random_state=1, **options)
    trials.apply_function(lambda x: 0 * x, picks=trials.ch_names[2])
    trigger = np.zeros((4, 160))
    trigger[:, 0] = range(1, 5)
    info = mne.create_info([*trials.ch_names, "STI"], 160, ["eeg"] * 8 + ["stim"])
    data = np.vstack([np.hstack(trials.get_data()), trigger.ravel()])
    mne.io.RawArray(data, info, verbose="error").save(folder / "replay_raw.fif", verbose="error")

    decisions, numbers, deadline = [], [], time.monotonic() + 30
    with PlayerLSL(folder / "replay_raw.fif", chunk_size=16, name=session):
        (found,) = resolve_streams(timeout=10, name=session)
        assert found.session_id == session
        inlet = StreamInlet(found, recover=False)
        inlet.open_stream(timeout=10)
        decoder = StreamingDecoder(model, inlet.get_sinfo().get_channel_info())
        while len(decisions) < 3 and time.monotonic() < deadline:
            samples, timestamps = inlet.pull_chunk(timeout=0.05)
            for row in np.flatnonzero(samples[:, -1]):
                decoder.cue(timestamps[row])
                numbers.append(int(samples[row, -1]) - 1)
            decisions += [d for d in decoder.push(samples.T, timestamps) if d.cue is not None]
        inlet.close_stream()

    expected = mne_route.replay(model, trials[numbers[:3]])
    np.testing.assert_allclose([d.probabilities for d in decisions[:3]], expected, atol=1e-3)
    assert all(trials.ch_names[2] in decision.missing for decision in decisions)
    time.sleep(1)
    assert decoder.push([])[0].problem.startswith("stalled")


if __name__ == "__main__":
    replay(Path(sys.argv[1]))
