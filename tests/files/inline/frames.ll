; RUN: %opt -passes=inline -verify-each -S %s | FileCheck %s
declare void @use(ptr)
declare i32 @setjmp(ptr) returns_twice

define internal void @scribbles(ptr byval([4 x i32]) align 4 %copy) {
  store i32 1, ptr %copy
  ret void
}

; CHECK-LABEL: define void @byval_is_copied(
; CHECK-NEXT: [[COPY:%.*]] = alloca [4 x i32]
; CHECK: call void @llvm.memcpy.p0.p0.i64(ptr align 4 [[COPY]], ptr align 1 %original, i64 16, i1 false)
; CHECK-NEXT: store i32 1, ptr [[COPY]]
define void @byval_is_copied(ptr %original) {
  call void @scribbles(ptr byval([4 x i32]) align 4 %original)
  ret void
}

define internal void @has_local(ptr %outer) {
  %local = alloca i32
  call void @use(ptr %local)
  tail call void @use(ptr %outer)
  ret void
}

; The alloca leaves the loop, and a call that is given the caller's stack is no tail call.
; CHECK-LABEL: define void @in_a_loop(
; CHECK-NEXT: entry:
; CHECK-NEXT: %local = alloca i32
; CHECK: loop:
; CHECK-NEXT: call void @llvm.lifetime.start.p0(ptr %local)
; CHECK-NEXT: call void @use(ptr %local)
; CHECK-NEXT: {{^}}  call void @use(ptr %mine)
; CHECK-NEXT: call void @llvm.lifetime.end.p0(ptr %local)
define void @in_a_loop() {
entry:
  %mine = alloca i32
  br label %loop
loop:
  call void @has_local(ptr %mine)
  br label %loop
}

define internal void @dynamic(i32 %count) {
  %buffer = alloca i8, i32 %count
  call void @use(ptr %buffer)
  ret void
}

; CHECK-LABEL: define void @dynamic_allocas(
; CHECK-NEXT: alloca i8, i32 16
; CHECK-NEXT: call void @dynamic(i32 %count)
; CHECK: [[SAVED:%.*]] = call ptr @llvm.stacksave.p0()
; CHECK-NEXT: alloca i8, i32 %count
; CHECK: call void @llvm.stackrestore.p0(ptr [[SAVED]])
define void @dynamic_allocas(i32 %count) {
  call void @dynamic(i32 %count)
  call void @dynamic(i32 16)
  call void @dynamic(i32 %count) alwaysinline
  ret void
}

define internal i32 @sets_jump(ptr %buffer) {
  %result = call i32 @setjmp(ptr %buffer)
  ret i32 %result
}

; CHECK-LABEL: define i32 @returns_twice_stays_out(
; CHECK-NEXT: call i32 @sets_jump(
define i32 @returns_twice_stays_out(ptr %buffer) {
  %result = call i32 @sets_jump(ptr %buffer)
  ret i32 %result
}

declare i32 @next(i32)
define internal i32 @forwards(i32 %x) {
  %small = icmp ult i32 %x, 4
  br i1 %small, label %done, label %onward
done:
  ret i32 0
onward:
  %result = musttail call i32 @next(i32 %x)
  ret i32 %result
}

; CHECK-LABEL: define i32 @musttail_stays(
; CHECK: [[RESULT:%.*]] = musttail call i32 @next(i32 %x)
; CHECK-NEXT: ret i32 [[RESULT]]
define i32 @musttail_stays(i32 %x) {
  %result = musttail call i32 @forwards(i32 %x)
  ret i32 %result
}
