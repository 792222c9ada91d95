#!/usr/bin/env bash
# Tunes lite-mse for machines, in legs that each start from the one before. Run it again to resume.
#   recipes/lite.sh SPLIT OUT
# SPLIT is made by split.py.
set -euo pipefail
split=$1 out=$2
features="0.55*mlclipsim-texture + 1.3*clip-resnet"

init=lite-mse seed=2 scenes=("$split/coco")
leg() { # minutes, learning rate and loss
  torchrun --standalone --nproc-per-node 2 -m machinecodec train-codec \
    "$split/train" "${scenes[@]}" "$out/graphics" -o "$out/leg-$seed" --resume --init "$init" \
    --seed "$seed" --distortion "$3 + 0.004*periodic" --lambda 0.5:16 --crop 192 --zoom 1.5 \
    --batch-size 4 --least-scale 0.7 --minutes "$1" --learning-rate "$2"
  init=$out/leg-$seed seed=$((seed + 1))
}

python "$(dirname "$0")/make_graphics.py" "$out/graphics" 100
leg 30 4e-4 "$features + 0.0002*mse"
leg 50 2.5e-4 "$features + 0.0002*mse"
leg 42 2e-4 "$features + 0.0002*mse"
leg 15 3e-4 "0.4*mlclipsim-texture + 0.7*clip-resnet + 0.45*lpips + 0.0001*mse"
scenes+=("$split/coco" "$split/coco") # they are few but large, so each is drawn three times as often
leg 68 2.5e-4 "$features + 0.0001*mse"
leg 155 2.5e-4 "$features + 0.0001*mse"
