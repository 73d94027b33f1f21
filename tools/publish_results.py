"""Copy a run's tables and curves to the folder of committed results.

Usage: publish_results.py OUT RESULTS

The footage is not ours to redistribute, so no figure with an image in it is copied, nor any notebook.
"""

import shutil
import sys
from pathlib import Path

from crowdanom_utils.experiments.records import current_records
from crowdanom_utils.experiments.reproduction import write_summaries
from crowdanom_utils.footage.catalog import DATASET_NAMES


def publish(out: Path, results: Path) -> None:
    current = current_records(out)
    if out.resolve().is_relative_to(results.resolve()):
        sys.exit(f"{out} holds real frames, and must not be inside {results}")
    if not any(record.gathers for record in current):
        sys.exit(f"{out} has no current run of notebook 07, so {results} is left as it is")
    for dataset in DATASET_NAMES:
        if (results / dataset).exists():
            shutil.rmtree(results / dataset)
    for record in current:
        for output, about in record.outputs.items():
            for path in [] if about["shows_images"] else record.files(out, output):
                if path.suffix != ".pdf":
                    copy = results / path.relative_to(out)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
    write_summaries(current, results)
    shutil.copyfile(out / "README.md", results / "README.md")


if __name__ == "__main__":
    publish(*map(Path, sys.argv[1:]))
