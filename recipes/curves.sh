#!/usr/bin/env bash
# Measures the rate-task curves under results/. Run it again to resume, or to add a codec.
#   recipes/curves.sh DATA OUT CODEC...
set -euo pipefail
data=$1 out=$2 codecs=("${@:3}")

measure() { # a folder under OUT, a task, a folder under DATA, and options
  machinecodec evaluate -o "$out/$1" --task "$2" --data "$data/$3" --codec "${codecs[@]}" "${@:4}"
}

measure imagenet classification imagenet/val --judge convnext-t --judge timm:mobilenetv3_large_100.ra_in1k
measure coco detection coco/val2017 --judge detr@480
measure coco segmentation coco/val2017 --judge dinov2-seg
measure voc detection VOCdevkit --judge detr@480
measure voc segmentation VOCdevkit --judge dinov2-seg
measure pope vqa pope --judge smolvlm
