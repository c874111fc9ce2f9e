"""`pte inspect`: what is in a program, and whether this machine can run it."""

from dataclasses import asdict

from pte.compiler import lay_out
from pte.core.files import replacing
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.graph.resolved import ResolvedProgram
from pte.runtime.instance import PlannedMethod
from pte.tools.assessment import Assessment, assess
from pte.tools.call import load_data, require_other_file
from pte.tools.inspection.page import page_of
from pte.tools.inspection.plans import Tenancy, file_plan, running_plan
from pte.tools.inspection.report import report_on
from pte.tools.inspection.text import lines_of
from pte.tools.parser import Parser
from pte.tools.progress import progress
from pte.tools.terminal import show, show_json


def main(argv: list[str]) -> int:
    parser = Parser(
        "inspect",
        "Show a program's methods, operators, delegates, bytes and memory. Nothing is run.",
        "pte inspect model.pte",
        "pte inspect model.pte --html model.html",
    )
    parser.add_argument("file", metavar="FILE", help="the program (.pte or .bpte)")
    parser.add_argument("--html", metavar="OUT.html", help="also write a page, with the memory plan and the steps")
    parser.add_json_option()
    parser.add_load_options()
    options = parser.parse_args(argv)

    if options.html is not None:
        require_other_file(options.html, options)
    file, data = ProgramFile(MmapDataLoader(options.file)), load_data(options.data)
    with progress("inspecting"):
        assessments = {name: assess(file, name, data, options.backend, options.threads) for name in file.method_names}
        report = report_on(file, data, assessments)
        if options.html is not None:
            program = ResolvedProgram(file, data, {})
            plans = {name: _plans(program, name, assessment) for name, assessment in assessments.items()}
            with replacing(options.html) as page:
                page.write(page_of(report, plans).encode())
    if options.json:
        show_json(asdict(report))
    else:
        show(*lines_of(report))
    return 0


def _plans(program: ResolvedProgram, name: str, assessment: Assessment) -> dict[tuple[str, str], list[Tenancy]]:
    options = assessment.prepared.backends.options if isinstance(assessment.prepared, PlannedMethod) else None
    running = running_plan(*lay_out(program.method(name), options, traced=True)) if options else ()
    return {
        ("Memory as it runs here", "step"): list(running),
        ("Memory as the file plans it", "instruction"): list(file_plan(program.file.method(name))),
    }
