import numpy as np

from ops.case import Case, Stored, f32, i64, in_double, sample
from support import random

LENGTHS = dict(zip("bhijkdBA", (2, 3, 7, 17, 5, 33, 4, 6), strict=True))

EQUATIONS = [
    "bhid,bhjd->bhij",
    "bihd,bjhd->bhji",
    "bid,hdk->bihk",
    "ij,jk,kd,di",
    "ij,kd,jk->id",
    "jB,jA",
    "i,j->ji",
    "bi,ib,b->i",
    "hij,jk->i",
    "ii",
    "kbkk,bj->jk",
    " bij -> jb ",
    ",ij->",
]


def einsum(equation, *operands):
    def expect(*arrays):
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
        return np.asarray(np.einsum(equation, *wide), arrays[0].dtype)

    return Case("Einsum", *operands, equation=equation, expect=expect)


def einsums():
    for equation in EQUATIONS:
        terms = equation.replace(" ", "").partition("->")[0].split(",")
        yield einsum(equation, *(random(*map(LENGTHS.get, t), seed=i) for i, t in enumerate(terms)))
    yield einsum("kd,bid->bki", Stored(random(5, 33)), random(2, 7, 33))
    yield einsum("...ij,...jk", random(2, 1, 3, 4), random(5, 4, 6))
    yield einsum("i...i,j...->j...", random(3, 2, 5, 3), random(4, 2, 5))
    yield einsum("ij,ij->i", random(3, 1), random(1, 4))
    yield einsum("ij,jk->ik", random(3, 0), random(0, 4))
    yield einsum("ii->i", random(0, 0))
    yield einsum("ij,kj", sample(np.float16, 3, 67), sample(np.float16, 4, 67))
    many = [f32([1, 1 + i / 1000]) for i in range(300)]
    weights, x = np.prod(many, axis=0, dtype=np.float64), random(2, 3)
    equation = "ij," + "i," * 300 + "j->"
    yield Case(
        "Einsum", x, *map(Stored, many), x[0], equation=equation, expect=f32(weights @ x @ x[0])
    )
    yield einsum("i,i", i64([2**31 + 1, 3]), i64([2**31 + 1, -5]))


def determinants():
    for x in (
        random(3, 2, 7, 7),
        sample(np.float16, 3, 3),
        sample(np.float64, 33, 33),
        f32([[0, 1], [1, 0]]),
        f32([[0, 1], [0, 2]]),
        random(2, 0, 0),
    ):
        yield Case("Det", x, expect=in_double(np.linalg.det))


def grouped_products():
    weights, bias = random(4, 17, 7), random(4, 7)
    for choices in (i64([[3, 0], [1, 1]]), sample(np.uint8, 9, 2).astype(np.int32) % 4):
        x = random(len(choices), 17)
        expect = np.einsum("mk,mskn->msn", x, weights[choices])
        yield Case(
            "GroupedMatMul",
            x,
            Stored(weights),
            choices,
            bias,
            opset=29,
            expect=expect + bias[choices],
        )
        yield Case(
            "GroupedMatMul", x, weights.mT.copy(), choices, opset=29, transB=1, expect=expect
        )
