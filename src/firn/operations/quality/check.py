"""Runs suites with Great Expectations, on Spark, and writes Data Docs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firn.core.errors import FirnError
from firn.core.sql import table_sql
from firn.operations.quality.suites import QualitySuite
from firn.project.context import Project
from firn.releases.publish import Published, publish


@dataclass(frozen=True)
class SuiteResult:
    """How one suite's expectations fared on its table."""

    suite: str
    table: str
    passed: bool
    expectations: int
    failures: list[str]

    def describe(self) -> str:
        """A line for the suite, and one for each failure."""
        outcome = f"{self.expectations - len(self.failures)} of {self.expectations} expectations hold"
        return "\n  ".join([f"{self.suite}: {outcome}", *self.failures])


@dataclass(frozen=True)
class CheckedDrafts:
    """The results of the suites, and what was published after them."""

    results: list[SuiteResult]
    outcome: Published


def data_docs(project: Project) -> Path:
    """The first page of the site in which Great Expectations shows the results."""
    return project.home / "checks" / "index.html"


def check_and_publish(
    project: Project, suites: Sequence[QualitySuite], awaiting: Sequence[str], say: Callable[[str], None]
) -> CheckedDrafts:
    """Checks the drafts of the tables that await it, then publishes what may be."""
    due = [suite for suite in suites if suite.table in awaiting]
    results = run_suites(project, due, say, draft=True)
    # A table whose suite has been removed has nothing left to fail.
    checked = dict.fromkeys(awaiting) | {result.table: result.suite for result in results if not result.passed}
    with project.lakehouse(say) as lake:
        return CheckedDrafts(results, publish(lake, checked))


def run_suites(
    project: Project, suites: Sequence[QualitySuite], say: Callable[[str], None], *, draft: bool
) -> list[SuiteResult]:
    """Run suites on the published tables or on the drafts, and write Data Docs."""
    if not suites:
        return []
    gx = _great_expectations()
    context = gx.get_context(project_config=_settings(project), mode="ephemeral")
    spark = project.spark
    source = context.data_sources.add_spark("firn", persist=False)
    staged = {}
    if draft:
        with project.lakehouse() as lake:
            tables = lake.catalog.inspect(suite.table for suite in suites)
        staged = {name: table.rows_at(table.draft) for name, table in tables.items() if table.retyped}
        spark.conf.set("spark.wap.branch", project.draft_branch)
    try:
        results = []
        for suite in suites:
            definition = gx.ValidationDefinition(
                name=suite.name,
                data=source.add_dataframe_asset(suite.table).add_batch_definition_whole_dataframe(suite.table),
                suite=context.suites.add(
                    gx.ExpectationSuite(suite.name, [_expectation(suite, e) for e in suite.expectations])
                ),
            )
            rows = spark.sql(f"select * from {staged.get(suite.table) or table_sql(suite.table)}")
            outcome = context.validation_definitions.add(definition).run(batch_parameters={"dataframe": rows})
            failures = [_failure(each) for each in outcome.results if not each.success]
            results.append(SuiteResult(suite.name, suite.table, not failures, len(outcome.results), failures))
            say(results[-1].describe())
    finally:
        spark.conf.unset("spark.wap.branch")
    context.build_data_docs()
    return results


def _great_expectations() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    try:
        import great_expectations
    except ImportError:
        raise FirnError(
            "The suites in checks/ need Great Expectations. Install Firn with its [quality] extra."
        ) from None
    return great_expectations


def _settings(project: Project) -> Any:
    from great_expectations.data_context.types import base

    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {
            "class_name": "TupleFilesystemStoreBackend",
            "base_directory": str(data_docs(project).parent),
        },
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    return base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(),
        data_docs_sites={"firn": site},
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )


def _expectation(suite: QualitySuite, declared: dict[str, Any]) -> Any:
    from great_expectations.expectations.registry import get_expectation_impl

    try:
        return get_expectation_impl(declared["type"])(**{k: v for k, v in declared.items() if k != "type"})
    except Exception as error:
        cause = " ".join(str(error).split())
        raise FirnError(f"{suite.path}: {declared['type']} cannot be used ({cause}). Mend that entry.") from error


def _failure(result: Any) -> str:
    config = result.expectation_config
    what = f"{config.type}({config.kwargs.get('column', '')})"
    if "observed_value" in result.result:
        return f"{what} found {result.result['observed_value']}"
    if "unexpected_count" in result.result:
        return f"{what} found {result.result['unexpected_count']} unexpected values"
    causes = [each["exception_message"] for each in result.exception_info.values() if isinstance(each, dict)]
    return f"{what} could not be evaluated: {next(iter(causes), 'see Data Docs')}"
