#!/usr/bin/env bash
# Builds the PCMP set, fits the shipped metrics and checks them. Run it again to resume.
#   recipes/metric.sh COCO/train2017 OUT
set -euo pipefail
references=$1 out=$2
pcmp=$out/pcmp
# ConvNeXt-T is the voter that is held out.
others=(--voter resnet50 --voter vit-b16 --voter detr@480 --voter dinov2-seg)

fit() { # a name, and options
  [ -e "$out/$1.safetensors" ] || machinecodec train-metric "$pcmp" -o "$out/$1" "${@:2}"
}
check() { # a name, and options
  machinecodec evaluate-metric "$pcmp" --json --metric={psnr,ms-ssim,lpips,dists,clip} "${@:2}" \
    >"$pcmp/$1.json"
}

machinecodec build-pcmp "$references" -o "$pcmp" --side 384 --limit 150
for head in mlclipsim mlclipsim-rich; do
  fit $head --arch $head
  fit $head-held-out --arch $head "${others[@]}"
done
fit mlclipsim-fast --arch mlclipsim-fast --teacher "$out/mlclipsim-held-out.safetensors" \
  "${others[@]}" --steps 1500
check agreement --metric="$out"/mlclipsim{,-rich,-fast}.safetensors
check agreement-held-out --voter convnext-t \
  --metric="$out"/mlclipsim{-held-out,-rich-held-out,-fast}.safetensors
