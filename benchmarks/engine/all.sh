#!/bin/sh
# Every benchmark of the engine, on a GPU if there is one. From the checkout: sh benchmarks/engine/all.sh DATA OUT
set -eu
data=$1 out=$2 python=.venv/bin/python

torch=$($python -c 'import torch; print(torch.__version__.partition("+")[0])')
$python -m venv "$out/baal"
"$out/baal/bin/pip" install --quiet baal==2.1.0 "torch==$torch"
$python -m venv "$out/skactiveml"
"$out/skactiveml/bin/pip" install --quiet scikit-activeml==1.0.1

$python -m benchmarks.engine.qbdc_round "$data" --peer "$out/baal/bin/python"
$python -m benchmarks.engine.picking "$data" --peer "$out/skactiveml/bin/python"
$python -m benchmarks.engine.scaling "$data/mnist/train"
$python -m benchmarks.engine.accuracy "$data" "$out"
