; RUN: %opt -passes=sroa -S %s | FileCheck %s --check-prefixes=CHECK,LITTLE
; RUN: %opt -passes=sroa -data-layout=E-i64:64-n8:16:32:64 -S %s | FileCheck %s --check-prefixes=CHECK,BIG

declare void @keep(ptr)
declare void @read(ptr readonly captures(none))

; Types reach the first alloca through the second, so the pointer never becomes an integer.
; CHECK-LABEL: @moved_twice(
; CHECK-NEXT:   [[AT:%.*]] = getelementptr inbounds nuw i8, ptr %from, i64 8
; CHECK-NEXT:   [[P:%.*]] = load ptr, ptr [[AT]], align 8
; CHECK-NEXT:   ret ptr [[P]]
define ptr @moved_twice(ptr %from) {
  %a = alloca [16 x i8], align 8
  %b = alloca [16 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %a, ptr align 8 %from, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %b, ptr align 8 %a, i64 16, i1 false)
  %field = getelementptr i8, ptr %b, i64 8
  %p = load ptr, ptr %field
  ret ptr %p
}

; CHECK-LABEL: @half(
; LITTLE-NEXT:  ret i16 4660
; BIG-NEXT:     ret i16 22136
define i16 @half() {
  %a = alloca i32
  store i32 305419896, ptr %a
  %second = getelementptr i8, ptr %a, i64 2
  %r = load i16, ptr %second
  ret i16 %r
}

; CHECK-LABEL: @filled(
; CHECK-NEXT:   ret i32 50529027
define i32 @filled() {
  %a = alloca [10 x i32]
  call void @llvm.memset.p0.i64(ptr %a, i8 3, i64 40, i1 false)
  %at = getelementptr i32, ptr %a, i64 7
  %r = load i32, ptr %at
  ret i32 %r
}

; CHECK-LABEL: @lane(
; CHECK-NEXT:   [[V:%.*]] = insertelement <4 x float> %v, float %x, i64 2
; CHECK-NEXT:   ret <4 x float> [[V]]
define <4 x float> @lane(<4 x float> %v, float %x) {
  %a = alloca <4 x float>
  store <4 x float> %v, ptr %a
  %at = getelementptr float, ptr %a, i64 2
  store float %x, ptr %at
  %r = load <4 x float>, ptr %a
  ret <4 x float> %r
}

; CHECK-LABEL: @aggregate(
; CHECK-NEXT:   [[R:%.*]] = extractvalue { i32, [2 x i16] } %v, 1, 1
; CHECK-NEXT:   ret i16 [[R]]
define i16 @aggregate({ i32, [2 x i16] } %v) {
  %a = alloca { i32, [2 x i16] }
  store { i32, [2 x i16] } %v, ptr %a
  %at = getelementptr i8, ptr %a, i64 6
  %r = load i16, ptr %at
  ret i16 %r
}

; A copy moves all eight bits of a byte that is read as a boolean.
; CHECK-LABEL: @boolean(
; CHECK-NEXT:   [[BYTE:%.*]] = load i8, ptr %from
; CHECK-NEXT:   store i8 [[BYTE]], ptr %to
define i1 @boolean(ptr %from, ptr %to) {
  %a = alloca i1
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %from, i64 1, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %a, i64 1, i1 false)
  %r = load i1, ptr %a
  ret i1 %r
}

; CHECK-LABEL: @volatile_field(
; CHECK-NEXT:   [[A:%.*]] = alloca i32, align 4
; CHECK-NEXT:   call void @llvm.lifetime.start.p0(ptr [[A]])
; CHECK-NEXT:   store volatile i32 2, ptr [[A]]
; CHECK-NEXT:   ret i32 1
define i32 @volatile_field() {
  %a = alloca { i32, i32 }, align 8
  call void @llvm.lifetime.start.p0(ptr %a)
  store i32 1, ptr %a
  %second = getelementptr i8, ptr %a, i64 4
  store volatile i32 2, ptr %second
  %r = load i32, ptr %a
  ret i32 %r
}

; CHECK-LABEL: @escapes(
; CHECK:        store i32 1, ptr %read
; CHECK:        %y = load i32, ptr %kept
; CHECK-NEXT:   add i32 1, %y
define i32 @escapes() {
  %read = alloca i32
  %kept = alloca i32
  store i32 1, ptr %read
  store i32 2, ptr %kept
  call void @read(ptr %read)
  call void @keep(ptr %kept)
  %x = load i32, ptr %read
  %y = load i32, ptr %kept
  %r = add i32 %x, %y
  ret i32 %r
}
