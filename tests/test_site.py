"""The site, opened from disk in a browser that has no network."""

import re

import pytest


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pytest.importorskip("mkdocs")
    from build_site import build_site

    build_site(folder)
    return folder


@pytest.fixture
def visit(site, page):
    """Opens one of the site's pages. A request for anything but a file fails the test."""
    outside = []
    page.route(
        lambda url: url.startswith("http"), lambda route: (outside.append(route.request.url), route.abort())
    )
    yield lambda name: page.goto((site / name).as_uri())
    assert outside == []


def test_search_finds_a_page(visit, page):
    visit("docs/evaluation.html")
    page.get_by_role("textbox", name="Search").press_sequentially("bootstrap", delay=30)
    page.locator(".md-search-result__link[href*='07_roc_tables']").first.click()
    page.wait_for_url("**/07_roc_tables.html*")
    assert "ROC curves" in page.title()


def test_no_link_leads_to_a_missing_file(site):
    for path in set(site.rglob("*.html")) - {site / "404.html"}:
        links = re.findall(r'<\w+ [^<>]*(?:href|src)="([^"#:]+)["#]', path.read_text(encoding="utf-8"))
        assert [link for link in links if not (path.parent / link).exists()] == [], path.name


def test_no_equation_is_left_as_latex(site, visit, page):
    equations = 0
    for path in sorted(site.glob("notebooks/*.html")):
        visit(path)
        widths = page.locator("article math").evaluate_all(
            "all => all.map(m => m.getBoundingClientRect().width)"
        )
        page.locator("article pre, article code, article .output").evaluate_all(
            "all => all.map(e => e.remove())"
        )
        assert not {"$", "\\"} & set(page.locator("article").text_content()), path.name
        assert all(widths), path.name
        equations += len(widths)
    assert equations > 50


def test_notebook_07_shows_the_results_and_folds_its_solutions(visit, page):
    visit("notebooks/07_roc_tables.html")
    text = page.locator("article").inner_text()
    assert "ours, paper protocol" in text and "reproduced" in text
    assert "not run" not in " ".join(page.locator(".output").all_inner_texts())
    widths = page.locator("article img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) >= 5 and all(widths)
    assert "solved_share" not in text and "of the alarms are true" not in text
    page.locator("summary", has_text="Solution").nth(1).click()
    assert "of the alarms are true" in page.locator("article").inner_text()
