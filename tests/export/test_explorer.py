"""The tree explorer in a real browser."""

import pytest


@pytest.fixture
def open_html(page, tmp_path):
    """Open a document from a file. Afterwards, it must have made no request and logged nothing."""
    path = tmp_path / "explorer.html"
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))

    def open_document(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_document
    assert events == [path.as_uri()]


def test_explorer_collapses_and_expands_nodes(open_html, titanic):
    page = open_html(titanic.model.to_html(titanic.X, titanic.y))
    nodes = page.get_by_role("treeitem")
    assert nodes.count() == len(titanic.model.tree_)
    page.click("#node-1 button")
    assert nodes.count() == 7
    assert "4 leaves" in page.inner_text("#node-1")
    page.keyboard.press("ArrowRight")
    assert nodes.count() == len(titanic.model.tree_)
    page.keyboard.press("ArrowDown")
    assert page.locator("[aria-selected=true]").get_attribute("id") == "node-3"
    page.keyboard.press("ArrowLeft")
    assert page.locator("[aria-selected=true]").get_attribute("id") == "node-1"
    page.click("#collapse-all")
    page.click("#expand-all")
    assert nodes.count() == len(titanic.model.tree_)


def test_explorer_shows_details_of_selected_node(open_html, titanic):
    page = open_html(titanic.model.to_html(titanic.X, titanic.y))
    details = page.locator("#details")
    page.get_by_text("age > 9.5 or missing").click()
    rule = details.locator(".rule li").all_inner_texts()
    assert rule == ["sex = male", "and age > 9.5 or missing"]
    counts = details.locator(".counts tr").all_inner_texts()
    assert counts == ["died\t664\t83%", "survived\t136\t17%"]
    assert "Pruned by cost_complexity" in details.inner_text()

    page.click("#node-2 .label")
    competitors = details.locator(".competitors tr").all_inner_texts()
    assert competitors[1].startswith("pclass\t1st | 2nd, 3rd\t0.012")
    assert details.locator(".chosen td").first.inner_text() == "age"


def test_explorer_search_in_deep_tree_shows_merged_rule(open_html, deep_tree):
    page = open_html(deep_tree.model.to_html())
    page.fill("#search", "x <= 1400.5")
    page.keyboard.press("Enter")
    assert page.locator(".rule li").all_inner_texts() == ["1399.5 < x <= 1400.5"]
    assert page.locator("[aria-selected=true]").is_visible()
    page.click("#collapse-all")
    assert page.get_by_role("treeitem").count() == 3


def test_explorer_with_markup_in_names_keeps_them_as_text(open_html, markup_tree):
    page = open_html(markup_tree.model.to_html(markup_tree.X, markup_tree.y))
    for label in page.locator(".label").all():
        label.click()
    text = page.inner_text("body")
    assert all(name in text for name in ('R&D <k> "x"', "</script><script>", "<img src=x", "<y>"))
    assert page.evaluate("window.ran") is None
    assert page.locator("img, b, i").count() == 0


def test_logged_explorer_works_in_mlflow_preview(sweep, mlflow_ui_url, page):
    runs = sweep.store.search_runs()
    info = next(run.info for run in runs if run.data.params.get("criterion") == "gini")
    run_url = f"{mlflow_ui_url}/#/experiments/{info.experiment_id}/runs/{info.run_id}"
    page.goto(f"{run_url}/artifacts/explorer.html")
    preview = page.frame_locator("iframe")
    preview.locator("#node-2 .label").click()
    assert preview.locator(".chosen td").first.inner_text() == "age"
    preview.locator("#collapse-all").click()
    assert preview.get_by_role("treeitem").count() == 3
