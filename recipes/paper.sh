#!/usr/bin/env bash
# The paper's setting: five paper-size codecs, tuned with ML-CLIPSim from a published MSE model.
#   recipes/paper.sh PUBLISHED.pth.tar IMAGES OUT [more options of train-codec]
# DISTORTION and LAMBDAS choose one of its baselines; docs/reproducing.md lists them.
set -euo pipefail
published=$1 images=$2 out=$3
shift 3

start=$out/start.safetensors
[ -e "$start" ] || machinecodec import-checkpoint "$published" -o "$start"
for lambda in ${LAMBDAS:-0.6 2 6 10 18}; do
  machinecodec train-codec "$images" -o "$out/lambda-$lambda" --resume --init "$start" \
    --distortion "${DISTORTION:-mlclipsim}" --lambda "$lambda" \
    --crop 256 --optimizer adam --learning-rate 1e-4 "$@"
done
