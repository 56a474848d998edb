"""A shop on SQLAlchemy. Each product gets its tags as rows of a junction table.

Run it with: createdb shop && python shop.py
"""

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
    tags: Mapped[list[Tag]] = relationship(secondary=product_tag, order_by=Tag.name)


CATALOGUE = [
    ("Steel pan", "For frying on any stove", ["kitchen"]),
    ("Steel pot", "For soup on any stove", ["kitchen"]),
    ("Bread knife", "A steel blade for the kitchen", ["kitchen"]),
    ("Camp pan", "For frying on a hike", ["kitchen", "outdoor"]),
    ("Camp pot", "For soup beside the tent", ["kitchen", "outdoor"]),
    ("Dome tent", "Sleeps two on a hike", ["outdoor"]),
    ("Camp chair", "Folds up beside the tent", ["outdoor"]),
    ("Trail pack", "Carries a tent on a hike", ["outdoor"]),
    ("Trail jacket", "Warm wool for a hike", ["clothing", "outdoor"]),
    ("Camp socks", "Warm wool for the trail", ["clothing", "outdoor"]),
    ("Wool jumper", "Warm, with long sleeves", ["clothing"]),
    ("Cotton shirt", "With short sleeves", ["clothing"]),
    ("Cotton socks", "Soft and warm", ["clothing"]),
]


def set_up(session: Session) -> None:
    session.execute(text("CREATE EXTENSION mlcseq"))
    Base.metadata.create_all(session.connection())
    tags = {name: Tag(name=name) for name in ("clothing", "kitchen", "outdoor")}
    for name, description, names in CATALOGUE:
        session.add(Product(name=name, description=description, tags=[tags[n] for n in names]))
    session.commit()

    query = """SELECT description,
                      (SELECT array_agg(tag_id) FROM product_tag WHERE product_id = id),
                      name AS title
               FROM product"""
    session.execute(text("SELECT mlc_train('shop', :query)"), {"query": query})
    session.execute(
        text("""SELECT mlc_auto_tag('product', ARRAY['name', 'description'], 'tag_id', 'shop',
                                    '{"into": "product_tag"}')""")
    )
    session.commit()


def show(product: Product) -> None:
    print(f"{product.name}: {', '.join(tag.name for tag in product.tags)}")


def main() -> None:
    with Session(engine) as session:
        set_up(session)
        product = Product(name="Trail shirt", description="Warm cotton for a hike")
        session.add(product)
        session.commit()
        show(product)

        # A tag that a person removes stays away, whatever the text comes to say.
        product.tags = [tag for tag in product.tags if tag.name != "outdoor"]
        product.name, product.description = "Camp pan", "For frying soup on a hike"
        session.commit()
        show(product)


if __name__ == "__main__":
    main()
