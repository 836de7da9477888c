"""SQLite FTS5 as a knowledge base: the porter tokenizer, stop words dropped, terms joined by OR, ordered by bm25().

    fts5.py index DB FOLDER     index Markdown by section; prints seconds
    fts5.py optimize DB         merge the index, which makes its queries faster
    fts5.py search DB           answer each line of stdin; prints the seconds that each took
    fts5.py rank FOLDER         prints nDCG@10 on a collection in the BEIR layout
"""

import collections
import json
import math
import pathlib
import re
import sqlite3
import sys
import time

# The stop words that agrun drops, so that both sides read the same postings.
STOP = set("""
a about after again all also am an and any anyone anything are arent as at be because been before being between both
but by can cannot cant could couldnt did didnt do does doesnt doing dont during each either else for from had has
hasnt have havent having he her here hers him his how however i if in into is isnt it its itself just may me might
more most much must my myself no nor not of on onto or other our ours please shall she should shouldnt so some such
than that the their theirs them themselves then there these they this those through thus to too upon very was wasnt we
were werent what when where whether which while who whom whose why will with within wont would wouldnt you your yours
""".split())


def build(path, rows):
    db = sqlite3.connect(path)
    db.execute("CREATE VIRTUAL TABLE chunks USING fts5(source UNINDEXED, heading, body, tokenize = 'porter')")
    with db:
        db.executemany("INSERT INTO chunks VALUES (?, ?, ?)", rows)
    return db


def sections(folder):
    for file in pathlib.Path(folder).rglob("*.md"):
        for section in ("\n" + file.read_text("utf-8")).split("\n## ")[1:]:
            heading, _, body = section.partition("\n\n")
            yield file.name, heading, body


def search(db, question):
    terms = " OR ".join('"%s"' % word for word in re.findall(r"\w+", question.lower()) if word not in STOP)
    return db.execute("SELECT * FROM chunks WHERE chunks MATCH ? ORDER BY bm25(chunks) LIMIT 10", (terms or '""',)).fetchall()


def ndcg(folder):
    def lines(name):
        return (pathlib.Path(folder) / name).read_text("utf-8").split("\n")

    def dcg(gains):
        return sum(gain / math.log2(i + 2) for i, gain in enumerate(gains[:10]))

    documents = (json.loads(line) for line in lines("corpus.jsonl") if line)
    db = build(":memory:", ((d["_id"], d.get("title", ""), d["text"]) for d in documents))
    grades = collections.defaultdict(dict)
    for query, document, grade in (line.split("\t") for line in lines("qrels.tsv")[1:] if line):
        if int(grade) > 0:
            grades[query][document] = int(grade)
    scores = []
    for query in (json.loads(line) for line in lines("queries.jsonl") if line):
        if judged := grades[query["_id"]]:
            found = [judged.get(row[0], 0) for row in search(db, query["text"])]
            scores.append(dcg(found) / dcg(sorted(judged.values(), reverse=True)))
    return sum(scores) / len(scores)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(command, path, folder=None):
    if command == "index":
        print(seconds(lambda: build(path, sections(folder)).close()))
    elif command == "optimize":
        with sqlite3.connect(path) as db:
            db.execute("INSERT INTO chunks(chunks) VALUES ('optimize')")
    elif command == "search":
        db = sqlite3.connect(path)
        db.execute("PRAGMA mmap_size = 8000000000")
        for question in sys.stdin:
            print(seconds(lambda: search(db, question)))
    elif command == "rank":
        print(ndcg(path))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
