; RUN: %opt -passes=constraint-elimination -S %s | FileCheck %s

declare void @use(i1)

; CHECK-LABEL: @chain(
; CHECK:        call void @use(i1 true)
; CHECK-NEXT:   %next = add i64 %i, 1
; CHECK-NEXT:   %next.inside = icmp ult i64 %next, %len
; CHECK-NEXT:   call void @use(i1 %next.inside)
; CHECK-NEXT:   call void @use(i1 false)
; CHECK-NEXT:   [[REST:%.*]] = sub nuw i64 %len, %i
; CHECK-NEXT:   ret i64 [[REST]]
define i64 @chain(i64 %i, i64 %n, i64 %len) {
entry:
  %below = icmp ult i64 %i, %n
  %fits = icmp ule i64 %n, %len
  %both = select i1 %below, i1 %fits, i1 false
  br i1 %both, label %body, label %exit
body:
  %inside = icmp ult i64 %i, %len
  call void @use(i1 %inside)
  %next = add i64 %i, 1
  %next.inside = icmp ult i64 %next, %len
  call void @use(i1 %next.inside)
  %past = icmp ugt i64 %next, %len
  call void @use(i1 %past)
  %rest = call i64 @llvm.usub.sat.i64(i64 %len, i64 %i)
  ret i64 %rest
exit:
  ret i64 0
}

; `i + 4 <= len` says something about `i` only if the sum cannot wrap.
; CHECK-LABEL: @wrapping(
; CHECK:        call void @use(i1 %i.inside)
; CHECK-NEXT:   call void @use(i1 true)
define void @wrapping(i64 %i, i64 %j, i64 %len) {
  %i.end = add i64 %i, 4
  %j.end = add nuw i64 %j, 4
  %i.fits = icmp ule i64 %i.end, %len
  %j.fits = icmp ule i64 %j.end, %len
  call void @llvm.assume(i1 %i.fits)
  call void @llvm.assume(i1 %j.fits)
  %i.inside = icmp ult i64 %i, %len
  %j.inside = icmp ult i64 %j, %len
  call void @use(i1 %i.inside)
  call void @use(i1 %j.inside)
  ret void
}

; CHECK-LABEL: @midpoint(
; CHECK:        call void @use(i1 true)
define void @midpoint(i64 %low, i64 %high, i64 %len) {
entry:
  %open = icmp ult i64 %low, %high
  %fits = icmp ule i64 %high, %len
  %both = and i1 %open, %fits
  br i1 %both, label %body, label %exit
body:
  %size = sub i64 %high, %low
  %half = lshr i64 %size, 1
  %middle = add i64 %low, %half
  %inside = icmp ult i64 %middle, %len
  call void @use(i1 %inside)
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: @signs(
; CHECK:        call void @use(i1 %early)
; CHECK:        call void @use(i1 true)
define void @signs(i32 %i, i32 %n) {
  %below = icmp slt i32 %i, %n
  call void @llvm.assume(i1 %below)
  %early = icmp ult i32 %i, %n
  call void @use(i1 %early)
  %natural = icmp sge i32 %i, 0
  call void @llvm.assume(i1 %natural)
  %late = icmp ult i32 %i, %n
  call void @use(i1 %late)
  ret void
}

; Each bound of the remainder leads to a sum that may wrap, whose own bound is the remainder again.
; CHECK-LABEL: @circular(
; CHECK:        call void @use(i1 %unknown)
define void @circular(i64 %x, i64 %n, i64 %m) {
  %size = add i64 %n, 1
  %rest = urem i64 %x, %size
  %related = icmp ule i64 %n, %rest
  call void @llvm.assume(i1 %related)
  %unknown = icmp ult i64 %rest, %m
  call void @use(i1 %unknown)
  ret void
}
