"""The core beside claude-agent-sdk and agent-client-protocol, on stand-in CLIs. docs/performance.md has the method.

Arguments choose among: flood concurrent imports stalled big_frame churn. Exits 1 on a missed target.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).with_name("core")
PEERS = {"claude": "claude-sdk", "acp": "acp-sdk"}
missed = []


def report(name, figures, met):
    print(f"{'met   ' if met else 'MISSED'} {name}: {figures}", flush=True)
    if not met:
        missed.append(name)


def python(*arguments):
    return json.loads(subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, check=True).stdout)


def measure(host, case):
    return python(HERE / "hosts.py", host, case, CLI)


def medians(rounds, names, function):
    """Interleaved, so that a slow spell of the machine hits every contestant alike."""
    samples = [[function(name) for name in names] for _ in range(rounds)]
    return dict(zip(names, map(statistics.median, zip(*samples, strict=True)), strict=True))


def flood():
    cpu = medians(7, [*PEERS, *PEERS.values()], lambda host: measure(host, "flood")["cpu"])
    for (host, peer), target in zip(PEERS.items(), (2, 8), strict=True):
        ratio = cpu[peer] / cpu[host]
        rates = f"{50 / cpu[host]:.0f}k against {50 / cpu[peer]:.0f}k"
        report(f"events per CPU-second, {host}", f"{rates}, {ratio:.1f}x (at least {target}x)", ratio >= target)


def concurrent():
    cpu = medians(5, [*PEERS, *PEERS.values()], lambda host: measure(host, "concurrent")["cpu"])
    for (host, peer), target in zip(PEERS.items(), (0.37, 0.11), strict=True):
        ratio = cpu[host] / cpu[peer]
        figures = f"{cpu[host]:.2f} s against {cpu[peer]:.2f} s, {ratio:.2f}x (at most {target}x)"
        report(f"100 sessions, {host}", figures, ratio <= target)


def imports():
    load = "import hagicode; hagicode.open_session({!r}, executable='x')"  # Loads the plugins; starts nothing.
    code = {"claude-sdk": "import claude_agent_sdk", "acp-sdk": "import acp"} | {
        name: load.format(name) for name in PEERS
    }
    timed = "import time; started = time.process_time(); {}; print(time.process_time() - started)"
    cpu = medians(9, list(code), lambda name: 1000 * python("-c", timed.format(code[name])))
    for host in PEERS:
        ratio = cpu[host] / min(cpu[peer] for peer in PEERS.values())
        peers = " and ".join(f"{cpu[peer]:.0f} ms" for peer in PEERS.values())
        report(f"import, {host}", f"{cpu[host]:.0f} ms against {peers}, {ratio:.2f}x (at most 0.15x)", ratio <= 0.15)


def stalled():
    for host in PEERS:
        got = measure(host, "stalled")
        figures = f"{got['mib']:.1f} MiB (at most 10), interrupt in {got['interrupt_seconds']:.2f} s"
        report(f"stalled consumer, {host}", figures, got["mib"] <= 10 and got["interrupt_seconds"] < 1)


def big_frame():
    for host in PEERS:
        cpu = medians(5, ["10", "50"], lambda mib, host=host: measure(host, mib)["cpu"])
        growth, times = measure(host, "50")["mib"] / 50, cpu["50"] / cpu["10"]
        figures = f"{cpu['50']:.2f} s, {times:.1f}x that of 10 MiB (linear: 5x); memory {growth:.1f}x (at most 4x)"
        report(f"50 MiB frame, {host}", figures, growth <= 4 and times <= 7.5)  # Quadratic would be 25x.


def churn():
    for host in PEERS:
        got = measure(host, "churn")
        figures = "{descriptors:+} descriptors, {tasks:+} tasks, {objects:+} objects, {mib:+.1f} MiB".format(**got)
        # A leak would be one object or more for each session; the allocator alone moves by about a MiB.
        flat = got["descriptors"] <= 0 and got["tasks"] <= 0 and got["objects"] < 500 and got["mib"] < 2
        report(f"1,000 sessions, {host}", figures, flat)


with tempfile.TemporaryDirectory() as folder:
    CLI = Path(folder, "cli")
    (python_link := Path(folder, "python")).symlink_to(sys.executable)  # A shebang cannot hold a space.
    CLI.write_text(f"#!{python_link} -S\n{(HERE / 'stand_in_cli.py').read_text()}")
    CLI.chmod(0o755)
    for case in (flood, concurrent, imports, stalled, big_frame, churn):
        if case.__name__ in sys.argv or len(sys.argv) == 1:
            case()
sys.exit(bool(missed))
