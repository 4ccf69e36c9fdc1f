"""Which models may hold a masked column under another name."""

import pytest

from firn.models.graph import DbtNode, Graph
from firn.privacy.masked_columns import may_be_renamed

RENAMING = [
    "select email as address from t",
    "select id, lower(email) as low from t",
    "select concat(a, email, b) as c from t",
    "select t.EMAIL address from t",
    "select {{ clean('email') }} as address from t",
    "with a as (select id, email || 'x' as e from t) select * from a",
]
KEEPING = [
    "select * from t",
    "select id, email from t where email is not null",
    "{{ config(unique_key='email') }} select distinct t.`email`, id from t order by email",
    "select cast(email as string) as email, emailed as sent from t",
    "select address as email from t",
]


@pytest.mark.parametrize("code", RENAMING + KEEPING)
def test_in_a_parent(code):
    parent = DbtNode("model.p.parent", "parent", "model", code=code)
    child = DbtNode("model.p.child", "child", "model", parents=(parent.id,), code="select * from parent")
    assert may_be_renamed(Graph([parent, child]), child, "email") == (code in RENAMING)
