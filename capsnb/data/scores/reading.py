"""From a model's tables to its rows: the main one, and any from other sources, under the same guards."""

from dataclasses import replace
from functools import partial

import numpy as np

from capsnb.data.names import check_spelling, key, places, unknown_classes
from capsnb.data.scores import columns
from capsnb.data.scores.lone import FEWEST_ROWS, roc_area
from capsnb.data.scores.model import NO_ANSWER, Model, reading_of
from capsnb.data.scores.outputs import with_outputs
from capsnb.data.scores.several import with_findings
from capsnb.data.tables import contents, doubts, headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.parts import EXTERNAL, NO_TEST_ROWS
from capsnb.data.tables.rows import Rows, rows_of, unlabelled, without_copies
from capsnb.data.tables.schema import Schema, find_schema, statements
from capsnb.evidence import TEST, TRAIN, VALIDATION
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import Question, answer

FOLDER = "folder"


def read_model(table: Table, options: Options, ids: str | None = None) -> Model:
    """`ids` is the column on which the truth was joined to the table, if it was."""
    schema = find_schema(table, options, {"id": ids} if ids else {}) if options.label != FOLDER else None
    if schema is None or not schema.has_truth:
        table = _with_folders(table, options)
        schema = find_schema(table, options, {"id": ids} if ids else {})
    scored = headings.by_subject(schema.spare(table)).keys()
    if schema.has_several and scored.isdisjoint(map(key, schema.marks)):  # they are only facts of 0 and 1
        schema = Schema(schema.roles)
    is_an_answer = partial(doubts.follows_its_score, table)
    if schema.has_several and not options.multilabel and all(map(is_an_answer, schema.marks.values())):
        asked = doubts.truth_question(table, Schema(schema.roles), is_an_answer)
        if isinstance(asked, Question):
            several = answer(f"if {listed(schema.marks.values())} mark the true findings", multilabel="yes")
            raise table.ask(asked.problem, *asked.answers[:2], several)
    if not schema.has_truth:
        raise doubts.truth_question(table, schema, partial(_is_the_top_score, table))
    table.notes += statements(schema, options)
    rows = _with_test_rows(without_unlabelled(rows_of(table, schema), options))
    judged = rows.of(VALIDATION, TEST)
    rows = replace(rows, schema=with_findings(judged, options) or with_outputs(judged, options))
    if rows.schema.scores and (options.threshold or options.sensitivity):  # which gives the answers
        rows = replace(rows, frame=rows.frame.drop(columns="prediction", errors="ignore"))
    model = guarded(rows, options)
    if not rows.schema.has_several:
        _check_leftovers(model, options)
    _note_decisions(model)
    answers = (name for name in rows.schema.spare(table) if name not in (options.by or ()) and is_an_answer(name))
    schema = replace(model.rows.schema, set_aside=(*model.rows.schema.set_aside, *answers))
    return replace(model, rows=replace(model.rows, schema=schema))


def _with_folders(table: Table, options: Options) -> Table:
    """With a column for the folder of each row's file, which may be its true class."""
    ids = find_schema(table, replace(options, label=NONE)).roles.get("id")
    if ids is None or table.find(FOLDER):
        return table
    folders = table.cells[ids].astype(str).str.extract(r"([^/\\]+)[/\\]+[^/\\]+$")[0]
    return (
        replace(table, cells=table.cells.assign(**{FOLDER: folders.astype(object)})) if folders.notna().all() else table
    )


def guarded(rows: Rows, options: Options) -> Model:
    """From rows whose schema is complete."""
    rows = _checked(rows, options)
    is_external = rows.frame["part"] == EXTERNAL
    own = rows.take(~is_external)
    own = own if rows.schema.has_several else _of_known_classes(own)
    model = Model(own, reading_of(own.of(VALIDATION, TEST), options, rows.schema.has_several))
    if is_external.any():
        sources = rows.cells([rows.schema.roles["part"]]).iloc[:, 0].str.casefold()
        model.external.update({name: rows.take(sources == name) for name in sources[is_external].unique()})
    return model


def external_rows(model: Model, table: Table, options: Options) -> Rows:
    """Another file of the same model's scores. All its rows count, but for any that it marks as training rows."""
    own = model.rows.schema
    shared = {role: found for role, name in own.roles.items() if (found := table.find(name))}
    answers = shared.get("prediction", NONE)
    if "prediction" in own.roles and answers == NONE and _has_own_answers(model):
        raise InputError(
            f"{table.name} lacks {own.roles['prediction']!r}. Give it the columns of {model.rows.table.name}."
        )
    schema = find_schema(table, replace(options, prediction=answers), shared)
    if not schema.has_truth:
        raise doubts.truth_question(table, schema)
    schema = replace(schema, scores=_same_scores(model, table), classes=own.classes, numbering=own.numbering)
    rows = without_unlabelled(rows_of(table, replace(schema, has_several=own.has_several)), options)
    rows = rows.take(rows.frame["part"] != TRAIN)
    return _checked(replace(rows, frame=rows.frame.assign(part=TEST)), options)


def unknown_rows(model: Model, table: Table) -> Rows:
    """The same model's scores on inputs that it was never taught. Any labels are ignored."""
    if model.rows.schema.has_several or not model.rows.schema.scores:
        raise InputError(f"{option('unknown')} needs a score for each class, and one class for each row.")
    return rows_of(table, Schema({}, classes=model.rows.schema.classes, scores=_same_scores(model, table)))


def without_unlabelled(rows: Rows, options: Options) -> Rows:
    """Training rows need no label."""
    is_unlabelled = unlabelled(rows, options, are_scored=True) & (rows.frame["part"] != TRAIN)
    if is_unlabelled.all():
        raise InputError(f"{rows.table.name}: every label is {options.missing!r}. Leave out {option('missing')}.")
    if is_unlabelled.any():
        rows.table.notes.append(f"Rows whose label is {options.missing!r} are left out: {is_unlabelled.sum():,}.")
    return rows.take(~is_unlabelled)


def _same_scores(model: Model, table: Table) -> dict[str, str]:
    scores = model.rows.schema.scores
    if missing := [name for name in scores.values() if not table.find(name)]:
        raise InputError(f"{table.name} lacks {listed(missing)}. Give it the columns of {model.rows.table.name}.")
    return {of_class: table.column("score_column", name) for of_class, name in scores.items()}


def _has_own_answers(model: Model) -> bool:
    """Whether its scores alone would give others."""
    scored = model.scored(model.judged, model.classes)
    return not model.rows.schema.scores or not np.array_equal(scored.predicted, scored.top)


def _is_the_top_score(table: Table, name: str) -> bool:
    cells = table.cells[name]
    named, _ = columns.named_after(table.cells.drop(columns=name), contents.values_of(cells), None)
    if len(named) < 2:
        return False
    scores = np.column_stack([contents.as_numbers(table.cells[column]) for column in named.values()])
    return len(cells) >= FEWEST_ROWS and np.array_equal(places(cells, list(named)), scores.argmax(1))


def _with_test_rows(rows: Rows) -> Rows:
    parts, table = rows.frame["part"], rows.table
    if (parts == TRAIN).all():
        problem = f"{table.name} has only training rows. Add the scores of images that the model never saw"
        raise InputError(f"{problem}, or give {option('part', NONE)} to count these.")
    if trained := int((parts == TRAIN).sum()):
        table.notes.append(f"Training rows are left out: {trained:,}.")
    if (parts == TEST).any():
        return rows
    if has_validation := (parts == VALIDATION).any():
        table.warnings.append(NO_TEST_ROWS)
    frame = rows.frame.assign(part=parts.replace(VALIDATION if has_validation else EXTERNAL, TEST))
    return Rows(table, replace(rows.schema, tests_on_validation=bool(has_validation)), frame)


def _checked(rows: Rows, options: Options) -> Rows:
    doubts.check_for_groups(rows, options)
    rows = _with_weights(without_copies(rows, options), options)
    if "weight" in rows.frame and options.per == "group":
        problem = f"{rows.table.name}: {option('per', 'group')} counts each group once, so it can't use"
        raise InputError(f"{problem} {rows.schema.roles['weight']!r}. Leave it out, or give {option('weight', NONE)}.")
    return rows


def _with_weights(rows: Rows, options: Options) -> Rows:
    """A tally of each pair of a label and an answer is used. Any other count or weight is asked about."""
    spare = rows.cells(rows.schema.spare(rows.table))
    name = next((name for name, cells in spare.items() if contents.are_weights(name, cells)), None)
    if name is None or options.weight or "weight" in rows.frame:
        return rows
    is_alone, is_weight = len(spare.columns) == 1, headings.is_a_sampling_weight(name)
    is_a_tally = not (is_weight or rows.schema.scores or "id" in rows.frame) and len(spare.columns) < 4
    if not is_a_tally or rows.table.cells.drop(columns=name).duplicated().any():
        answers = [answer(weight=name), answer("to count each row once", weight=NONE)]
        is_likely = is_alone or (is_weight and len(headings.words_of(name)) > 1)  # or else a fact about the case
        problem = f"{name!r} may say how many cases each row stands for."
        if contents.has_fractions(spare[name]):
            raise rows.table.ask(f"{problem} To use it, scale it to whole numbers.", answers[1])
        raise rows.table.ask(problem, *(answers if is_likely else answers[::-1]))
    schema = replace(rows.schema, roles=rows.schema.roles | {"weight": name})
    rows.table.notes.append(f"Column {name!r} holds how many cases each row stands for.")
    return Rows(rows.table, schema, rows.frame.assign(weight=spare[name]))


def _of_known_classes(rows: Rows) -> Rows:
    """`predict` scores every image, so its rows of classes that the model lacks are set aside. Others are refused."""
    names, schema, table = rows.classes("label"), rows.schema, rows.table
    labels, is_judged = places(names, schema.classes), rows.frame["part"] != TRAIN
    if not (is_strange := is_judged & (labels < 0)).any():
        return rows
    if not all(name.startswith("score_") for name in schema.scores.values()):
        problem = f"{names[is_strange].iloc[0][:60]!r} has no score column among {listed(schema.classes)}."
        raise rows.refuse(is_strange.argmax(), schema.roles.get("label", "label"), f"{problem} Correct it, or add one.")
    check_spelling(table.name, set(names[is_strange]), schema.classes)
    table.warnings += unknown_classes(table.name, names[is_strange].tolist(), labels[is_judged], schema.classes)
    return rows.take(~is_strange)


def _check_leftovers(model: Model, options: Options) -> None:
    """A column that holds the classes may be the model's answers at a threshold of its own, or be the truth."""
    rows, classes = model.judged, list(model.rows.schema.classes)
    if not (leftovers := doubts.holding_classes(rows, classes)):
        return
    scored = model.scored(rows, model.classes)
    may_answer = len(classes) == 2 and "prediction" not in rows.schema.roles and not options.prediction
    for name, held in leftovers.items() if may_answer and len(rows) >= FEWEST_ROWS else ():
        is_new = not np.array_equal(held, scored.predicted) and not np.array_equal(held, scored.labels)
        if is_new and name not in (options.by or ()) and roc_area(scored.scores[:, 1], held == 1) > 0.999:
            problem = f"{name!r} follows the scores, so it may hold the model's answers at a threshold of its own."
            raise rows.table.ask(problem, answer(prediction=name), answer("for the highest score", prediction=NONE))
    doubts.check_for_a_rival(rows, options, scored.predicted)


def _note_decisions(model: Model) -> None:
    rows, schema, table = model.judged, model.rows.schema, model.rows.table
    used = list(schema.scores.values())
    if len(used) > 1 and set(map(key, used)) != set(map(key, schema.scores)):
        table.notes.append(f"The scores are in {listed(used)}.")
    if len(used) == 1:
        other = " The other's is its negative." if model.reading.kind == "measurements" else ""
        table.notes.append(f"Column {used[0]!r} is the score of class {next(iter(schema.scores))!r}.{other}")
    if spare := schema.spare(table):
        table.notes.append(f"Columns that aren't used as scores: {listed(spare)}.")
    if schema.has_several:
        return
    true = rows.classes("label").value_counts()
    if respelt := [name for name in true.index if name not in schema.classes]:
        table.notes.append(f"Labels matched to a class with another spelling: {listed(respelt)}.")
    if len(used) > 1 and (
        unseen := [used[at] for at in np.setdiff1d(range(len(used)), places(true.index, schema.classes))]
    ):
        table.warnings.append(
            f"Taken as classes, though no label names them: {listed(unseen)}. If any isn't, give {option('classes')}."
        )
    if "prediction" not in rows.frame:
        return
    scored, column = model.scored(rows, model.classes), schema.roles["prediction"]
    if unanswered := int(np.sum(rows.frame["prediction"] == "")):
        table.warnings.append(f"Rows with no answer count as wrong, under {NO_ANSWER!r}: {unanswered:,}.")
    if differ := int(np.sum(scored.predicted != scored.top)):
        table.notes.append(
            f"Column {column!r} gives the answers, and the scores give the curves. They differ in {differ:,} of "
            f"{len(rows):,} rows. For the highest score, give {option('prediction', NONE)}."
        )
    once = (
        np.bincount(np.r_[scored.labels, scored.predicted], minlength=len(schema.classes))[: len(schema.classes)] == 1
    )
    if not used and (rare := [schema.classes[at] for at in np.flatnonzero(once)]):
        table.warnings.append(f"Named only once in the table, so perhaps misspelt: {listed(rare)}.")
