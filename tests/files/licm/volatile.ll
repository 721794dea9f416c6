; RUN: %opt -S -passes='function-attrs,loop-mssa(licm)' %s | FileCheck %s

; A volatile read may trap, so the division need not be reached.
; CHECK-LABEL: @load_first(
; CHECK: load volatile
; CHECK-NEXT: udiv
define i32 @load_first(ptr %device, i32 %x, i32 %y) {
entry:
  br label %loop
loop:
  %status = load volatile i32, ptr %device
  %limit = udiv i32 %x, %y
  %again = icmp ult i32 %status, %limit
  br i1 %again, label %loop, label %done
done:
  ret i32 %status
}

; CHECK-LABEL: @copy_first(
; CHECK: call void @llvm.memcpy
; CHECK-NEXT: udiv
define void @copy_first(ptr %device, ptr %copy, i32 %x, i32 %y) {
entry:
  br label %loop
loop:
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %device, i64 4, i1 true)
  %limit = udiv i32 %x, %y
  %status = load i32, ptr %copy
  %again = icmp ult i32 %status, %limit
  br i1 %again, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @reads(
; CHECK-SAME: #[[#READS:]]
; CHECK: attributes #[[#READS]] =
; CHECK-NOT: willreturn
; CHECK-SAME: }
define i32 @reads(ptr %device) {
  %status = load volatile i32, ptr %device
  ret i32 %status
}
