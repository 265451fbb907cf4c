"""The derivations that have a given output.

It is quickest if there is just one (`unique`), if forbidding cells leaves just those (`narrowing`, `ordering`), or if
it leaves them the most marks (`grading`). Otherwise a few derivations are listed; or if there are many, the edges are,
and are split by what they spell (`sifting`, `spelling`).
"""
