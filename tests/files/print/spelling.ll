; RUN: %opt -S %s | FileCheck %s

; CHECK: %0 = type <{ i8, %"a b" }>
; CHECK: @"1st" = global [3 x i8] c"\22\\\00"
; CHECK: @floats = global [3 x double] [double 1.500000e+00, double 0x3FD5555555555555, double -0.000000e+00]
; CHECK: @0 = global <2 x i128> splat (i128 -170141183460469231731687303715884105728)
%"a b" = type {}
%7 = type <{ i8, %"a b" }>
@"1st" = global [3 x i8] [i8 34, i8 92, i8 0]
@floats = global [3 x double] [double 1.5, double 0x3FD5555555555555, double -0.0]
@0 = global <2 x i128> <i128 170141183460469231731687303715884105728, i128 170141183460469231731687303715884105728>
@1 = external global %7

; A phi has an entry for each edge.
; CHECK: define i8 @repeated_edges(i8 range(i8 -1, 2) %x, ptr captures(address, ret: provenance) %0) #0 {
; CHECK: phi i8 [ 1, %entry ], [ 1, %entry ]
; CHECK: attributes #0 = { nounwind memory(read, argmem: none) "a"="1" "b" }
define i8 @repeated_edges(i8 range(i8 255, 2) %x, ptr captures(address, ret: provenance)) "b" "a"="1" memory(read, argmem: none) nounwind {
entry:
  switch i8 %x, label %join [ i8 0, label %join ]
join:
  %p = phi i8 [ 1, %entry ], [ 1, %entry ]
  ret i8 %p
}
