"""The cases of the table that are checks of their own, since baselines know them by these ids."""

from gpuconform.checks import OpenCLDevice, clause, invalid_input, made_of
from gpuconform_suite.shared.opencl_table.named import each_named, require_named
from gpuconform_suite.shared.opencl_work import AFFINE


@clause("OpenCL API, Command-Queues")
@each_named("queue_tells_how_it_was_made")
def test_queue_tells_how_it_was_made(opencl: OpenCLDevice, name: str) -> None:
    require_named(opencl, name)


@clause("OpenCL API, Memory Object Queries")
@each_named("buffer_tells_how_it_was_made")
def test_buffer_tells_how_it_was_made(opencl: OpenCLDevice, name: str) -> None:
    require_named(opencl, name)


@clause("OpenCL API, Event Objects")
def test_event_tells_its_command(opencl: OpenCLDevice) -> None:
    require_named(opencl, "event_tells_its_command")


@clause("OpenCL API, Event Objects")
@made_of(AFFINE)  # Its revision was derived from this.
@invalid_input()
def test_user_event_is_set_only_once(opencl: OpenCLDevice) -> None:
    require_named(opencl, "user_event_is_set_only_once")
