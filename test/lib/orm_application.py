"""An application that knows nothing of the cache.  It prints what it reads."""

import sys

from psycopg2.extensions import parse_dsn
from sqlalchemy import Column, ForeignKey, Integer, Text, create_engine, select
from sqlalchemy.orm import declarative_base, relationship, selectinload, sessionmaker

Base = declarative_base()


class User(Base):
    __tablename__ = "users"
    id = Column(Integer, primary_key=True)
    name = Column(Text)
    spend = relationship("Spend", uselist=False, viewonly=True)


class Order(Base):
    __tablename__ = "orders"
    id = Column(Integer, primary_key=True)
    user_id = Column(ForeignKey("users.id"))
    total = Column(Integer)


class Spend(Base):
    __tablename__ = "spend"
    user_id = Column(ForeignKey("users.id"), primary_key=True)
    total = Column(Integer)


engine = create_engine("postgresql+psycopg2://", connect_args=parse_dsn(sys.argv[1]))
Session = sessionmaker(engine)


def report():
    """Reads user 1's total in four ways, and user 2's in the last."""
    with Session() as session:
        print(session.get(Spend, 1).total, end=" ")
    with Session() as session:
        print(session.query(Spend.total).filter_by(user_id=1).first().total, end=" ")
    with Session() as session:
        print(session.get(User, 1).spend.total, end=" ")
    with Session() as session:
        users = select(User).options(selectinload(User.spend)).order_by(User.id)
        print(*(user.spend.total for user in session.scalars(users)))


report()
with Session.begin() as writer:
    writer.add(Order(user_id=1, total=5))
    print(writer.get(Spend, 1).total)
report()
with Session.begin() as writer:
    writer.query(Order).filter_by(total=5).delete()
report()
