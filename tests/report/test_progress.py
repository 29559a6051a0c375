import io

from rich.console import Console

from jaxbandits.report.progress import showing_progress


def test_a_log_gets_an_occasional_line_with_the_time_left():
    log, now = io.StringIO(), 0.0
    console = Console(file=log, force_terminal=False, get_time=lambda: now)
    with showing_progress("[1/2] [bold]", 100, console) as advance:
        for _ in range(25):
            now += 1
            advance(1)
    assert log.getvalue().splitlines() == [
        "[1/2] [bold]: 10%, 0:01:30 left",
        "[1/2] [bold]: 20%, 0:01:20 left",
    ]


def test_a_terminal_gets_a_bar():
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, _environ={})
    with showing_progress("[/x]", 100, console) as advance:
        advance(40)
    assert "[/x]" in screen.getvalue()
    assert "40%" in screen.getvalue()
