; RUN: %opt -passes=lower-expect -S %s | FileCheck %s

; CHECK-NOT: call
; CHECK: br i1 %c, label %rare, label %pick, !prof [[RARE:![0-9]+]]
; CHECK: ], !prof [[SECOND:![0-9]+]]
; CHECK: [[RARE]] = !{!"branch_weights", !"expected", i32 1, i32 2000}
; CHECK: [[SECOND]] = !{!"branch_weights", !"expected", i32 1, i32 1, i32 2000}
define void @f(i64 %x, i64 %y) {
  %hinted = call i64 @llvm.expect.i64(i64 %x, i64 0)
  %c = icmp ne i64 %hinted, 0
  br i1 %c, label %rare, label %pick
pick:
  %usual = call i64 @llvm.expect.i64(i64 %y, i64 8)
  switch i64 %usual, label %rare [ i64 4, label %rare  i64 8, label %done ]
rare:
  br label %done
done:
  ret void
}
