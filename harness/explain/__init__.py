"""`--explain`: why a cell takes the time that it does, and what makes it faster.

It runs once a case's timed rounds are over, for each cell that is well behind the fastest or has no
rival. Such a cell is called the *subject*.

    subjects    chooses those cells, and takes each through the steps below
    observing   profiles it, and asks its libraries what they did
    suspects    turns the observations into things that may slow it, each with remedies
    racing      checks each remedy's output, times it, and confirms the best in new rounds
    limits      says how far it is from what the machine can do

A suspect is named as a *cause* only if its share of the time was measured and is large, or if one
of its remedies helped. What is known of a framework is in its adapter: `frameworks/_knowledge.py`.
"""
