"""What SQLAlchemy's flushes do to a junction table that a tagger fills."""

import subprocess
from collections.abc import Iterator

import pytest
from sqlalchemy import select, text
from sqlalchemy.orm import Session

import shop
from shop import Product, Tag


@pytest.fixture
def session() -> Iterator[Session]:
    subprocess.run(["dropdb", "--if-exists", "--force", "shop"], check=True)
    subprocess.run(["createdb", "shop"], check=True)
    with Session(shop.engine) as session:
        shop.set_up(session)
        yield session
    shop.engine.dispose()


@pytest.fixture
def shirt(session: Session) -> Product:
    product = Product(name="Trail shirt", description="Warm cotton for a hike")
    session.add(product)
    session.commit()
    assert [tag.name for tag in product.tags] == ["clothing", "outdoor"]
    return product


def tag(session: Session, name: str) -> Tag:
    found: Tag = session.scalars(select(Tag).filter_by(name=name)).one()
    return found


def links(session: Session, product: Product) -> str:
    """A star marks the tagger's."""
    query = text("""SELECT name, mlc_is_auto(l, 'tag_id') FROM product_tag AS l
                    JOIN tag ON id = tag_id WHERE product_id = :id ORDER BY name""")
    session.commit()
    rows = session.execute(query, {"id": product.id})
    return " ".join(name + "*" * is_auto for name, is_auto in rows)


def test_a_new_product_may_bring_the_taggers_link(session: Session) -> None:
    tags = [tag(session, "clothing")]
    product = Product(name="Trail shirt", description="Warm cotton for a hike", tags=tags)
    session.add(product)
    assert links(session, product) == "clothing outdoor*"


def test_a_new_text_and_its_link_in_one_flush(session: Session, shirt: Product) -> None:
    shirt.tags.append(tag(session, "kitchen"))
    shirt.name, shirt.description = "Steel pot", "For soup on any stove"
    assert links(session, shirt) == "kitchen"


def test_a_new_text_and_removals_in_one_flush(session: Session, shirt: Product) -> None:
    """The text is written first, and SQLAlchemy fails unless its DELETE then finds each link."""
    shirt.tags.clear()
    shirt.name, shirt.description = "Steel pot", "For soup on any stove"
    assert links(session, shirt) == "kitchen*"
    shirt.name, shirt.description = "Trail shirt", "Warm cotton for a hike"
    assert links(session, shirt) == ""


def test_deleting_a_product_whose_links_are_outdated(session: Session, shirt: Product) -> None:
    shirt.name, shirt.description = "Steel pot", "For soup on any stove"
    session.flush()
    session.delete(shirt)
    session.commit()
    assert session.scalar(text("SELECT count(DISTINCT product_id) FROM product_tag")) == len(
        shop.CATALOGUE
    )
    assert session.scalar(text("SELECT corrected FROM mlc_taggers")) == 0


def test_training_again_reads_only_peoples_links(session: Session, shirt: Product) -> None:
    assert session.scalar(text("SELECT rows FROM mlc_train('shop')")) == len(shop.CATALOGUE)
