"""A shop on SQLAlchemy. A product's columns are fields, and its tags are rows of a junction table.

Run it with: createdb shop && python shop.py
"""

from decimal import Decimal

from sqlalchemy import Column, ForeignKey, Table, create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

# PGHOST and the like choose the server.
engine = create_engine("postgresql+psycopg:///shop")


class Base(DeclarativeBase):
    pass


product_tag = Table(
    "product_tag",
    Base.metadata,
    Column("product_id", ForeignKey("product.id"), primary_key=True),
    Column("tag_id", ForeignKey("tag.id"), primary_key=True),
)


class Tag(Base):
    __tablename__ = "tag"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)


class Product(Base):
    __tablename__ = "product"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    description: Mapped[str]
    brand: Mapped[str | None]
    price: Mapped[Decimal | None]
    tags: Mapped[list[Tag]] = relationship(secondary=product_tag, order_by=Tag.name)


CATALOGUE = [
    ("Steel pan", "For frying on any stove", "Hearth", 35, ["kitchen"]),
    ("Steel pot", "For soup on any stove", "Hearth", 45, ["kitchen"]),
    ("Bread knife", "A steel blade for the kitchen", "Hearth", 25, ["kitchen"]),
    ("Camp pan", "For frying on a hike", "Fell", 20, ["kitchen", "outdoor"]),
    ("Camp pot", "For soup beside the tent", "Fell", 28, ["kitchen", "outdoor"]),
    ("Dome tent", "Sleeps two on a hike", "Fell", 240, ["outdoor"]),
    ("Camp chair", "Folds up beside the tent", "Fell", 40, ["outdoor"]),
    ("Trail pack", "Carries a tent on a hike", "Fell", 120, ["outdoor"]),
    ("Trail jacket", "Warm wool for a hike", "Loom", 150, ["clothing", "outdoor"]),
    ("Camp socks", "Warm wool for the trail", "Loom", 12, ["clothing", "outdoor"]),
    ("Wool jumper", "Warm, with long sleeves", "Loom", 70, ["clothing"]),
    ("Cotton shirt", "With short sleeves", "Loom", 30, ["clothing"]),
    ("Cotton socks", "Soft and warm", "Loom", 8, ["clothing"]),
]


def set_up(session: Session) -> None:
    session.execute(text("CREATE EXTENSION mlcseq"))
    Base.metadata.create_all(session.connection())
    tags = {name: Tag(name=name) for name in ("clothing", "kitchen", "outdoor")}
    for name, description, brand, price, names in CATALOGUE:
        product = Product(name=name, description=description, brand=brand, price=price)
        product.tags = [tags[n] for n in names]
        session.add(product)
    session.commit()

    query = """SELECT to_jsonb(product) - 'id',
                      (SELECT array_agg(tag_id) FROM product_tag WHERE product_id = id)
               FROM product"""
    session.execute(text("SELECT mlc_train('shop', :query)"), {"query": query})
    session.execute(
        text("""SELECT mlc_auto_tag('product', ARRAY['name', 'description', 'brand', 'price'],
                                    'tag_id', 'shop', '{"into": "product_tag"}')""")
    )
    session.commit()


def show(product: Product) -> None:
    print(f"{product.name}: {', '.join(tag.name for tag in product.tags)}")


def main() -> None:
    with Session(engine) as session:
        set_up(session)
        product = Product(
            name="Trail shirt", description="Warm cotton for a hike", brand="Loom", price=40
        )
        session.add(product)
        session.commit()
        show(product)

        # A tag that a person removes stays away, whatever the text comes to say.
        product.tags = [tag for tag in product.tags if tag.name != "outdoor"]
        product.name, product.description = "Camp pan", "For frying soup on a hike"
        product.brand, product.price = "Fell", Decimal("22.50")
        session.commit()
        show(product)


if __name__ == "__main__":
    main()
