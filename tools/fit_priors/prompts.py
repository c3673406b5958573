"""Prompts to fit on: model-written requests, and Python's own library and manual as material.

None is among the benchmark's.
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
Tell me about the life of a lighthouse keeper in winter.
Is it better to rent or to buy a home? Discuss both sides.
Write a poem about an abandoned railway station.
How should I prepare for my first job interview?
Explain to a child why the leaves change colour.
Write an email asking my landlord to repair the heating.
Pretend that you are a ship's cook, and describe your day.
What were the main causes of the First World War?
Write a review of an imaginary Thai restaurant.
Suggest a weekend plan for a family on a small budget.
How do vaccines work?
Continue this story: The last bus had left, and Nora had no phone.
Write a blog post on learning to play the piano at fifty.
What makes a good leader?
Translate into French: The museum opens at nine, and tickets are cheaper on Sundays for students.
Compare cats and dogs as pets for someone who works from home.
"""
_REASONING = """
A train covers 210 km in 3 hours. How far does it go in 5 hours at that speed? Explain each step.
Solve 3x + 7 = 5x - 9 and check the answer.
Ann has 3 times as many coins as Bo. Together they have 48. How many has each? Show the steps.
What is the chance of two sixes with two dice? Explain.
A shirt costs 40 dollars after a 20% discount. Find the original price step by step.
Find the area and the perimeter of a right triangle with legs 6 and 8.
Write a Python class for a bank account with deposit and withdraw methods.
Write a JavaScript function that counts the words in a string, with an example.
Implement binary search in Java, with comments.
Write a SQL query for the three best-selling products of each month, and explain it.
Write a bash script that renames every .txt file in a folder to .md.
Write an HTML page with a login form.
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
