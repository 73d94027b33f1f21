"""A notebook as an nbgrader assignment, without its solutions."""

from pathlib import Path

from crowdanom_utils.errors import require_extra

ROOM = "# Room to try your answer out."


def student_edition(source: Path) -> bytes:
    """The notebook with no solutions and no outputs, and with checks that are locked and worth a point."""
    require_extra("teach", "nbgrader")
    import nbformat
    from nbgrader import preprocessors as steps

    notebook = nbformat.read(source, 4)
    for cell in notebook.cells:
        tags = set(cell.metadata.get("tags", ()))
        if "check" in tags:
            role = {"grade": True, "locked": True, "points": 1}
        elif "solution" in tags:
            role, cell.metadata = {"solution": True}, nbformat.NotebookNode()  # No longer folded.
        else:
            continue
        plain = {"schema_version": 3, "grade_id": cell.id, "grade": False, "locked": False, "solution": False}
        cell.metadata.nbgrader = nbformat.from_dict(plain | role)
    clear = steps.ClearSolutions(code_stub={"python": ROOM}), steps.ClearOutput()
    for step in (*clear, steps.LockCells(), steps.ComputeChecksums(), steps.CheckCellMetadata()):
        notebook, _ = step.preprocess(notebook, {})
    return f"{nbformat.writes(notebook)}\n".encode()
