; RUN: %opt -passes=memcpyopt -S %s | %snapshot | FileCheck %s
target datalayout = "e-n8:16:32:64"

declare void @make(ptr captures(none))
declare void @update(ptr captures(none))
declare void @read(ptr noalias readonly captures(none))

; CHECK-LABEL: @call_slot(
; CHECK: call void @make(ptr %out)
; CHECK-NEXT: ret
define void @call_slot(ptr noalias writable dead_on_unwind dereferenceable(32) align 8 %out) {
  %tmp = alloca [32 x i8], align 8
  call void @make(ptr %tmp)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %tmp, i64 32, i1 false)
  ret void
}

; If the callee throws, the caller must find the target as it was.
; CHECK-LABEL: @call_slot_seen_when_unwinding(
; CHECK: call void @make(ptr %tmp)
define void @call_slot_seen_when_unwinding(ptr noalias writable dereferenceable(32) align 8 %out) {
  %tmp = alloca [32 x i8], align 8
  call void @make(ptr %tmp)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %tmp, i64 32, i1 false)
  ret void
}

; CHECK-LABEL: @moved(
; CHECK-NEXT: %old = alloca [32 x i8], align 16
; CHECK-NEXT: @make(ptr %old)
; CHECK-NEXT: @update(ptr %old)
; CHECK-NEXT: @update(ptr %old)
define void @moved() {
  %old = alloca [32 x i8], align 8
  %new = alloca [32 x i8], align 16
  call void @make(ptr %old)
  call void @update(ptr %old)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 32, i1 false)
  call void @update(ptr %new)
  ret void
}

; CHECK-LABEL: @both_stay_in_use(
; CHECK: @llvm.memcpy
define void @both_stay_in_use() {
  %old = alloca [32 x i8]
  %new = alloca [32 x i8]
  call void @make(ptr %old)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 32, i1 false)
  call void @update(ptr %new)
  call void @read(ptr %old)
  ret void
}

; CHECK-LABEL: @moved_in_each_iteration(
; CHECK-NOT: @llvm.memcpy
; CHECK: ret
define void @moved_in_each_iteration(i1 %c) {
  %old = alloca [32 x i8]
  %new = alloca [32 x i8]
  br label %loop
loop:
  call void @llvm.lifetime.start.p0(ptr %old)
  call void @make(ptr %old)
  call void @update(ptr %old)
  call void @llvm.lifetime.start.p0(ptr %new)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 32, i1 false)
  call void @llvm.lifetime.end.p0(ptr %old)
  call void @update(ptr %new)
  call void @llvm.lifetime.end.p0(ptr %new)
  br i1 %c, label %loop, label %exit
exit:
  ret void
}

; The callee may read what it left in the temporary one iteration earlier.
; CHECK-LABEL: @kept_between_iterations(
; CHECK: @update(ptr %old)
; CHECK: @llvm.memcpy
define void @kept_between_iterations(i1 %c) {
  %old = alloca [32 x i8]
  %new = alloca [32 x i8]
  br label %loop
loop:
  call void @update(ptr %old)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 32, i1 false)
  call void @update(ptr %new)
  br i1 %c, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @forwarded(
; CHECK: @read(ptr %from)
; CHECK: [[PART:%.*]] = getelementptr inbounds i8, ptr %from, i64 8
; CHECK: @llvm.memmove.p0.p0.i64(ptr %to, ptr [[PART]], i64 16,
define void @forwarded(ptr %to, ptr %from) {
  %tmp = alloca [32 x i8], align 1
  call void @llvm.memcpy.p0.p0.i64(ptr %tmp, ptr %from, i64 32, i1 false)
  call void @read(ptr %tmp) memory(read)
  %part = getelementptr i8, ptr %tmp, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %part, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: @swap(
; CHECK: @llvm.memcpy.p0.p0.i64(ptr %b, ptr %tmp,
define void @swap(ptr noalias %a, ptr noalias %b) {
  %tmp = alloca [32 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %tmp, ptr %a, i64 32, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %b, i64 32, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %tmp, i64 32, i1 false)
  ret void
}

; CHECK-LABEL: @gathered(
; CHECK: @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 20,
; CHECK-NEXT: store i32 0, ptr %apart
define void @gathered(ptr %p) {
  %second = getelementptr i8, ptr %p, i64 8
  %third = getelementptr i8, ptr %p, i64 16
  %apart = getelementptr i8, ptr %p, i64 24
  store ptr null, ptr %second, align 8
  store double 0.0, ptr %p, align 8
  store i32 0, ptr %third, align 8
  store i32 0, ptr %apart, align 8
  ret void
}
