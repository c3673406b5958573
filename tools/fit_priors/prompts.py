"""Prompts to fit on: model-written requests, and Python's own library and manual as material.

None is among the benchmark's, and none has its answer among the texts of the default prior.
"""

import calendar
import inspect
import json
import pydoc_data.topics
import random
import shutil
import statistics
import textwrap
from typing import Any

_OPEN = """
Tell me about the working year of a Mongolian herder.
Should museums charge for entry? Discuss both sides.
Write a poem about an abandoned railway station.
How should I look after a sourdough starter?
Explain to a child why spiders do not stick to their webs.
Write an email asking a choir to move its rehearsal.
Pretend that you are a medieval glassblower, and describe your day.
Why did the Hanseatic League decline?
Write a review of an imaginary opera about a chess match.
Suggest a plan for teaching a grandparent to use video calls.
How do canal locks work?
Continue this story: The last bus had left, and Nora had no phone.
Write a blog post on learning to sail at fifty.
What makes a good referee?
Translate into French: The museum opens at nine, and tickets are cheaper on Sundays for students.
Compare goats and sheep for someone with a small hillside farm.
"""
_REASONING = """
A printer makes 210 pages in 6 minutes and jams for 2 minutes after every 500. How long for 1,400?
Find all integers n for which |2n - 7| is below 6, and explain.
Ann has 3 times as many coins as Bo. She gives him 8, and then they are level. How many has each?
Five people shake hands with each other once, but two refuse each other. How many handshakes?
A rope is cut in half, and a third of one half is 4 m long. How long was the rope?  Explain.
How many minutes of a day show the same digit four times on a 24-hour clock? Reason it out.
Write a Python class for a ring buffer with push and pop methods.
Write a JavaScript function that turns seconds into text like "2 h 5 min", with an example.
Implement the Luhn checksum in Java, with comments.
Write a SQL query for the rooms that were booked twice on the same night, and explain it.
Write a bash script that renames every .txt file in a folder to .md.
Write an HTML page with a table of ferry times.
"""
_EDITS = (
    "Rewrite the code above with a comment on each step. Output only the code.",
    "Rewrite the code above, renaming the function to `run`. Output only the code.",
    "Rewrite the code above with type annotations. Output only the code.",
)
_GROUNDED = (
    "Summarise this text.\n\n{}",
    "{}\n\nList the main points of the text above.",
    "Read the text, then write three questions on it with their answers.\n\n{}",
    "{}\n\nRewrite the text above in simpler words.",
)


def own_prompts() -> list[str]:
    """Shuffled, and the same on every call."""
    draw = random.Random(0)
    prompts = (_OPEN + _REASONING).strip().replace("\n\n", "\n").split("\n")
    functions: list[Any] = [calendar.timegm, shutil.copymode, statistics.median_low]
    for index, function in enumerate(functions):
        prompts.append(f"```python\n{inspect.getsource(function)}```\n\n{_EDITS[index]}")
    for change in ("every price doubled", 'the key "name" renamed to "title"'):
        items = [{"name": name, "price": draw.randrange(5, 90)} for name in calendar.day_name]
        prompts.append(f"{json.dumps(items, indent=1)}\n\nPrint the JSON above with {change}.")
    for index, topic in enumerate(("truth", "debugger", "objects", "exceptions", "naming")):
        prompts.append(
            grounded_prompt(textwrap.shorten(pydoc_data.topics.topics[topic], 800), index)
        )
    draw.shuffle(prompts)
    return prompts


def grounded_prompt(text: str, index: int) -> str:
    return _GROUNDED[index % len(_GROUNDED)].format(text)
