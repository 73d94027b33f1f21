"""The package's layers, and the files that must agree with pyproject.toml."""

import ast
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LAYERS = [
    {"errors", "files"},
    {"imaging"},
    {"footage", "evaluation"},
    {"saliency", "instances", "motion"},
    {"detectors"},
    {"review"},
    {"plots", "experiments"},
    {"runner"},
    {"cli"},
]
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names}
CONDA_NAMES = {"opencv-python-headless": "py-opencv", "matplotlib": "matplotlib-base", "torch": "pytorch-cpu"}


def requirements(*extras):
    lines = PROJECT["dependencies"] + [
        line for extra in extras for line in PROJECT["optional-dependencies"][extra]
    ]
    return [Requirement(line) for line in lines]


def pins():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()[1:]
    return {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}


def imports():
    """Each of the package's modules, and those that it imports, by their names inside the package."""
    package = ROOT / "crowdanom_utils"
    paths = {
        ".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
        if path != package / "__init__.py"
    }
    graph = {}
    for module, path in paths.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("crowdanom_utils."):
                parent = node.module.removeprefix("crowdanom_utils.")
                names = [f"{parent}.{alias.name}" for alias in node.names]
                graph[module] |= {name if name in paths else parent for name in names}
    return graph


def test_imports_run_one_way():
    graph = imports()
    pairs = {(module, other) for module, others in graph.items() for other in others}
    parts = {(module.partition(".")[0], other.partition(".")[0]) for module, other in pairs}
    sideways = {(part, other) for part, other in parts if part != other and LAYER_OF[part] <= LAYER_OF[other]}
    assert sideways <= {("plots", "experiments"), ("experiments", "plots")}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)  # Raises on a cycle.


def test_the_conda_environment_has_the_same_requirements():
    listed = set(yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))["dependencies"])
    wanted = {
        f"{CONDA_NAMES.get(each.name, each.name)}{each.specifier}"
        for each in requirements("notebooks", "deep", "cluster")
    }
    tools = {"pip", "libopencv=*=headless*", "hypothesis", "nbval", "pytest"}
    assert listed == wanted | tools | {f"python{PROJECT['requires-python']}"}


def test_every_requirement_is_pinned_within_its_range():
    for each in requirements("notebooks", "deep", "cluster", "dev", "site"):
        assert pins()[canonicalize_name(each.name)] in each.specifier


def test_the_pins_install_on_the_oldest_python_allowed():
    oldest, pinned = PROJECT["requires-python"].removeprefix(">="), pins().items()
    needs = {
        each.name: SpecifierSet(each.metadata.get("Requires-Python", ""))
        for each in distributions()
        if (canonicalize_name(each.name), each.version) in pinned
    }
    assert needs and {name: need for name, need in needs.items() if oldest not in need} == {}


def test_the_citation_has_this_version():
    assert (
        yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == PROJECT["version"]
    )
