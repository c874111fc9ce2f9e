"""`pte inspect`: what is in a program, and whether this machine can run it."""

from dataclasses import asdict

from pte.core.files import replacing
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.runtime.compiler import Schedule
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
            plans = {name: _plans(file, name, assessment) for name, assessment in assessments.items()}
            with replacing(options.html) as page:
                page.write(page_of(report, plans).encode())
    if options.json:
        show_json(asdict(report))
    else:
        show(*lines_of(report))
    return 0


def _plans(file: ProgramFile, name: str, assessment: Assessment) -> dict[tuple[str, str], list[Tenancy]]:
    running = running_plan(assessment.prepared) if isinstance(assessment.prepared, Schedule) else ()
    return {
        ("Memory as it runs here", "step"): list(running),
        ("Memory as the file plans it", "instruction"): list(file_plan(file.method(name))),
    }
