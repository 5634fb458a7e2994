"""The sentence that sums up a recorded program's launches."""

from types import SimpleNamespace as Fields

from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.recordings import with_program_speeds


def test_launches_weigh_by_their_share_of_the_time():
    checks, speeds = [], []
    for kernel, share, ratio in [("bonded", 0.1, 2.0), ("tiny", 0.01, 3.0), ("rest", 0.89, 1.0)]:
        name = f"custom.launch_time[{kernel}]"
        details = {"recording": "md", "kernel": kernel, "share": share}
        checks.append(Fields(id=name, details=details))
        status = "slower" if ratio > 1 else "same"
        speeds.append(Fields(id=name, ratio=ratio, judged=True, status=status))
    slower = [Reason(Code.SLOWER, Effect.NO_GO, "slower", "d", speeds[i].id) for i in (1, 0)]
    first, second = with_program_speeds(slower, Fields(checks=checks), speeds)
    assert first.message == "your program md: 12.0% slower, mostly in bonded; slower"
    assert (first.effect, second) == (Effect.NO_GO, slower[0])
