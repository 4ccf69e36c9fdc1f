"""An erasure rewrites the files that hold the subject, and leaves the others."""

import pytest
from shop import build, outcomes
from warehouse_scan import files_holding


def data_files(lake, layers):
    folders = (lake.warehouse / lake.schemas[layer] for layer in layers or lake.schemas)
    return {path: path.stat().st_size for folder in folders for path in folder.rglob("data/**/*.parquet")}


def change(lake, name, *rows):
    values = ", ".join(f"({id}L, '{text}', {id % 8})" for id, text in rows)
    changes = lake.sql(f"select * from values {values} as t (id, text, part)")
    changes.selectExpr("id", "text", "part", f"{name} as seq").coalesce(1).write.parquet(
        str(lake.root / f"landing/big/{name}")
    )
    return build(lake)


@pytest.mark.long
@pytest.mark.parametrize(
    ("rows", "shape", "layers", "most"),
    [
        # So small a load is one file of its log, so only the model's files count.
        pytest.param(120_000, "--partition-by part", ["marts"], 0.2, id="small"),
        pytest.param(7_200_000, "--staging", None, 0.05, id="7.2 million"),
    ],
)
def test_one_key_among_many(project, rows, shape, layers, most):
    theirs = rows // 2
    text = f"if(id = {theirs}, 'zz their first', sha2(string(id), 256))"
    load = project.sql(f"select id, {text} as text, int(id % 8) as part, 0 as seq from range(0, {rows}, 1, 8)")
    load.write.parquet(str(project.root / "landing/big/0"))
    project.add("big", f"--format parquet --key id --order-by seq {shape}")
    build(project)
    others = [(id, "changed") for id in range(1, rows, rows // 100 + 1)]
    change(project, 1, *others)
    # These leave a file whose only row is deleted.
    change(project, 2, (theirs, "zz their second"))
    change(project, 3, (theirs, "zz their third"))
    before, digest = (
        data_files(project, layers),
        f"select count(*), bit_xor(xxhash64(*)) from {{marts}}.big where id <> {theirs}",
    )
    expected = project.rows(digest)

    assert "The scan found nothing left" in project.firn(f"erase big --key id={theirs} --yes").output
    new = [path for path in data_files(project, layers) if path not in before]
    share = sum(path.stat().st_size for path in new) / sum(before.values())
    print(f"rewrote {share:.1%} of {sum(before.values()):,} bytes")
    assert share < most
    assert project.rows(digest) == expected == project.rows(digest.partition(" where")[0])
    assert files_holding(["zz their"], *(project.warehouse / schema for schema in project.schemas.values())) == []

    assert outcomes(change(project, 4, (2, "after")))["big"].startswith("incremental")
    assert project.rows("select text from {marts}.big where id = 2") == [("after",)]


@pytest.mark.long
def test_a_model_with_a_correlated_subquery_over_a_union_keeps_its_other_files(project):
    """Spark's optimizer fails if it merges this union into one of the erasure's own."""
    text = "if(id = 7, 'zz theirs', sha2(string(id), 256))"
    load = project.sql(f"select id, {text} as text, int(id % 8) as part, 0 as seq from range(120000)")
    load.write.parquet(str(project.root / "landing/big/0"))
    project.add("big", "--format parquet --key id --order-by seq")
    project.model("parts", "select int(id) as part, id * 10 as size from range(8)")
    halves = " union all ".join(f"select id, text, part from {{{{ ref('big') }}}} where id % 2 = {n}" for n in (0, 1))
    size = "select max(p.size) from {{ ref('parts') }} as p where p.part = u.part"
    both = f"with halves as ({halves}), again as (select * from halves) select * from again"
    project.model("sized", f"select u.*, ({size}) as size from ({both}) as u", partition_by=["part"])
    build(project)
    files = "select file_path from {marts}.sized.data_files where partition.part <> 7"
    of_others = project.rows(files)

    assert "The scan found nothing left" in project.firn("erase big --key id=7 --yes").output
    assert project.rows(files) == of_others != []
    assert project.rows("select count(*), count_if(id = 7), count_if(size <> part * 10) from {marts}.sized") == [
        (119_999, 0, 0)
    ]
