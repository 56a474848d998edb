"""What Django's own calls do to a ForeignKey and a ManyToManyField that taggers fill."""

import subprocess
from collections.abc import Iterator
from typing import Any

import pytest
from django.db import connection, models, transaction

import helpdesk
from helpdesk import Category, Ticket


class Article(models.Model):
    body = models.TextField()
    categories = models.ManyToManyField(Category)

    class Meta:
        app_label = "helpdesk"
        db_table = "article"


def sql(query: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return list(cursor) if cursor.description else []


@pytest.fixture(autouse=True)
def database() -> Iterator[None]:
    subprocess.run(["dropdb", "--if-exists", "--force", "helpdesk"], check=True)
    subprocess.run(["createdb", "helpdesk"], check=True)
    helpdesk.set_up()
    with connection.schema_editor() as schema:
        schema.create_model(Article)
    sql("""SELECT mlc_auto_tag('article', 'body', 'category_id', 'desk',
                  '{"into": "article_categories", "k": 2, "learn": true, "on_error": "fail"}')""")
    yield
    connection.close()


def category(name: str) -> Any:
    return Category.objects.get(name=name)


def links(article: Article) -> str:
    """A star marks the tagger's."""
    query = """SELECT name, mlc_is_auto(l, 'category_id')
               FROM article_categories AS l JOIN category AS c ON c.id = category_id
               WHERE article_id = %s ORDER BY name"""
    return " ".join(name + "*" * is_auto for name, is_auto in sql(query, article.pk))


def examples() -> dict[str, str]:
    query = """SELECT body, array(SELECT name FROM category WHERE id::text = ANY (labels))
               FROM mlc_examples"""
    return {body: " ".join(sorted(names)) for body, names in sql(query)}


def corrected(table: str) -> int:
    return int(sql("SELECT corrected FROM mlc_taggers WHERE tbl = %s::regclass", table)[0][0])


def test_saves_are_no_corrections() -> None:
    ticket = Ticket.objects.create(body="Where is my parcel?")
    stale = Ticket(pk=ticket.pk, body="I forgot my password again")
    ticket.body = "Refund the invoice"
    ticket.save()
    ticket.save()
    assert ticket.category.name == "billing"
    stale.save()
    assert stale.category.name == "account"
    assert (examples(), corrected("ticket")) == ({}, 0)


def test_a_correction_is_learnt_until_its_ticket_goes() -> None:
    ticket = Ticket.objects.create(body="Where is my parcel?")
    ticket.category = category("billing")
    ticket.save()
    assert (examples(), corrected("ticket")) == ({"Where is my parcel?": "billing"}, 1)
    ticket.delete()
    assert examples() == {}


def test_a_deleted_category_gives_way() -> None:
    ticket = Ticket.objects.create(body="Where is my parcel?")
    assert ticket.category.name == "delivery"
    category("delivery").delete()
    ticket.refresh_from_db()
    assert ticket.category is None
    assert Ticket.objects.create(body="The courier lost my parcel").category is None
    assert (examples(), corrected("ticket")) == ({}, 0)


def test_add_set_and_clear() -> None:
    added, kept, changed, cleared = articles = Article.objects.bulk_create(
        Article(body=f"Refund the parcel {word}") for word in ("now", "soon", "today", "later")
    )
    added.categories.add(category("billing"), category("account"))
    kept.categories.set(kept.categories.all())
    changed.categories.set([category("billing"), category("account")])
    cleared.categories.clear()
    expected = ["account billing delivery*", "billing* delivery*", "account billing*", ""]
    assert [links(article) for article in articles] == expected
    assert examples() == {
        added.body: "account billing delivery",
        changed.body: "account billing",
        cleared.body: "",
    }
    assert corrected("article") == 2


def test_links_that_are_put_back_are_no_correction() -> None:
    same, fewer = (Article.objects.create(body=f"Refund the parcel {n}") for n in ("now", "soon"))
    same.categories.set(list(same.categories.all()), clear=True)
    assert (links(same), corrected("article")) == ("billing delivery", 0)
    fewer.categories.set([category("billing")], clear=True)
    assert (links(fewer), corrected("article")) == ("billing", 1)


def test_deleting_an_article_is_no_correction() -> None:
    Article.objects.create(body="Refund the parcel").delete()
    assert (examples(), corrected("article")) == ({}, 0)


@pytest.mark.parametrize("learn", ["true", "false"])
def test_deleting_a_category_is_no_removal(learn: str) -> None:
    options = f'{{"into": "article_categories", "k": 2, "learn": {learn}}}'
    sql("SELECT mlc_auto_tag('article', 'body', 'category_id', 'desk', %s)", options)
    article = Article.objects.create(body="Refund the parcel")
    key = category("delivery").pk
    category("delivery").delete()
    assert (links(article), examples(), corrected("article")) == ("billing*", {}, 0)
    Category.objects.create(pk=key, name="delivery")
    article.body = "Refund the late parcel"
    article.save()
    assert links(article) == "billing* delivery*"


@pytest.mark.parametrize("removes_now", [False, True])
def test_links_that_nobody_has_seen_are_not_learnt(removes_now: bool) -> None:
    article = Article.objects.create(body="Refund the parcel")
    repairs = Category.objects.create(name="repairs")
    if not removes_now:
        article.categories.remove(category("delivery"))
    with transaction.atomic():
        article.body = "The parcel had my password"
        article.save()
        article.categories.add(repairs)
        if removes_now:
            article.categories.remove(category("delivery"))
    assert links(article) == "account* repairs"
    assert examples() == {article.body: "repairs"}


def test_links_that_a_person_has_chosen_among_are_learnt() -> None:
    with transaction.atomic():
        article = Article.objects.create(body="Refund the parcel")
        article.categories.remove(category("delivery"))
    assert examples() == {article.body: "billing"}
