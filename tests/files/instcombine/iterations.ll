; The threshold counts the last iteration, which changes nothing.
; RUN: %opt -passes=instcombine -instcombine-infinite-loop-threshold=2 -S %s | FileCheck %s
; RUN: not %opt -passes=instcombine -instcombine-infinite-loop-threshold=1 -S %s 2>&1 | FileCheck %s --check-prefix=FAIL
; RUN: %opt -passes=instcombine -instcombine-max-iterations=0 -S %s | FileCheck %s --check-prefix=NONE

; CHECK: shl i32 %x, 3
; FAIL: instcombine needs more than 1 iterations on function 'f'
; NONE: mul i32 %x, 8
define i32 @f(i32 %x) {
  %r = mul i32 %x, 8
  ret i32 %r
}
