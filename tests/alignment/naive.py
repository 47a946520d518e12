"""The textbook algorithm, which the core is checked against."""


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def with_errors(words, rate, vocabulary, chooser):
    heard = []
    for word in words:
        lot = chooser.random() / max(rate, 1e-9)
        if lot > 1:
            heard.append(word)
        elif lot > 0.5:
            heard.append(chooser.choice(vocabulary))
        elif lot > 0.25:
            heard += [word, chooser.choice(vocabulary)]
    return heard
