; ModuleID = 'distance.c'
source_filename = "distance.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.point = type { i32, i32 }

@__const.main.path = private unnamed_addr constant [3 x %struct.point] [%struct.point zeroinitializer, %struct.point { i32 3, i32 4 }, %struct.point { i32 -2, i32 9 }], align 16
@.str = private unnamed_addr constant [4 x i8] c"%d\0A\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i32 @path_length(ptr noundef %path, i32 noundef %count) #0 {
entry:
  %path.addr = alloca ptr, align 8
  %count.addr = alloca i32, align 4
  %total = alloca i32, align 4
  %i = alloca i32, align 4
  store ptr %path, ptr %path.addr, align 8, !tbaa !8
  store i32 %count, ptr %count.addr, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %total) #4
  store i32 0, ptr %total, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %i) #4
  store i32 1, ptr %i, align 4, !tbaa !4
  br label %for.cond

for.cond:                                         ; preds = %for.inc, %entry
  %0 = load i32, ptr %i, align 4, !tbaa !4
  %1 = load i32, ptr %count.addr, align 4, !tbaa !4
  %cmp = icmp slt i32 %0, %1
  br i1 %cmp, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.cond
  call void @llvm.lifetime.end.p0(ptr %i) #4
  br label %for.end

for.body:                                         ; preds = %for.cond
  %2 = load ptr, ptr %path.addr, align 8, !tbaa !8
  %3 = load i32, ptr %i, align 4, !tbaa !4
  %sub = sub nsw i32 %3, 1
  %idxprom = sext i32 %sub to i64
  %arrayidx = getelementptr inbounds %struct.point, ptr %2, i64 %idxprom
  %4 = load ptr, ptr %path.addr, align 8, !tbaa !8
  %5 = load i32, ptr %i, align 4, !tbaa !4
  %idxprom1 = sext i32 %5 to i64
  %arrayidx2 = getelementptr inbounds %struct.point, ptr %4, i64 %idxprom1
  %6 = load i64, ptr %arrayidx, align 4
  %7 = load i64, ptr %arrayidx2, align 4
  %call = call i32 @distance(i64 %6, i64 %7)
  %8 = load i32, ptr %total, align 4, !tbaa !4
  %add = add nsw i32 %8, %call
  store i32 %add, ptr %total, align 4, !tbaa !4
  br label %for.inc

for.inc:                                          ; preds = %for.body
  %9 = load i32, ptr %i, align 4, !tbaa !4
  %inc = add nsw i32 %9, 1
  store i32 %inc, ptr %i, align 4, !tbaa !4
  br label %for.cond, !llvm.loop !11

for.end:                                          ; preds = %for.cond.cleanup
  %10 = load i32, ptr %total, align 4, !tbaa !4
  call void @llvm.lifetime.end.p0(ptr %total) #4
  ret i32 %10
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define internal i32 @distance(i64 %a.coerce, i64 %b.coerce) #0 {
entry:
  %a = alloca %struct.point, align 4
  %b = alloca %struct.point, align 4
  store i64 %a.coerce, ptr %a, align 4
  store i64 %b.coerce, ptr %b, align 4
  %x = getelementptr inbounds nuw %struct.point, ptr %a, i32 0, i32 0
  %0 = load i32, ptr %x, align 4, !tbaa !13
  %x1 = getelementptr inbounds nuw %struct.point, ptr %b, i32 0, i32 0
  %1 = load i32, ptr %x1, align 4, !tbaa !13
  %sub = sub nsw i32 %0, %1
  %call = call i32 @magnitude(i32 noundef %sub)
  %y = getelementptr inbounds nuw %struct.point, ptr %a, i32 0, i32 1
  %2 = load i32, ptr %y, align 4, !tbaa !15
  %y2 = getelementptr inbounds nuw %struct.point, ptr %b, i32 0, i32 1
  %3 = load i32, ptr %y2, align 4, !tbaa !15
  %sub3 = sub nsw i32 %2, %3
  %call4 = call i32 @magnitude(i32 noundef %sub3)
  %add = add nsw i32 %call, %call4
  ret i32 %add
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
entry:
  %path = alloca [3 x %struct.point], align 16
  call void @llvm.lifetime.start.p0(ptr %path) #4
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %path, ptr align 16 @__const.main.path, i64 24, i1 false)
  %arraydecay = getelementptr inbounds [3 x %struct.point], ptr %path, i64 0, i64 0
  %call = call i32 @path_length(ptr noundef %arraydecay, i32 noundef 3)
  %call1 = call i32 (ptr, ...) @printf(ptr noundef @.str, i32 noundef %call)
  call void @llvm.lifetime.end.p0(ptr %path) #4
  ret i32 0
}

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #2

declare i32 @printf(ptr noundef, ...) #3

; Function Attrs: nounwind uwtable
define internal i32 @magnitude(i32 noundef %value) #0 {
entry:
  %value.addr = alloca i32, align 4
  store i32 %value, ptr %value.addr, align 4, !tbaa !4
  %0 = load i32, ptr %value.addr, align 4, !tbaa !4
  %cmp = icmp slt i32 %0, 0
  br i1 %cmp, label %cond.true, label %cond.false

cond.true:                                        ; preds = %entry
  %1 = load i32, ptr %value.addr, align 4, !tbaa !4
  %sub = sub nsw i32 0, %1
  br label %cond.end

cond.false:                                       ; preds = %entry
  %2 = load i32, ptr %value.addr, align 4, !tbaa !4
  br label %cond.end

cond.end:                                         ; preds = %cond.false, %cond.true
  %cond = phi i32 [ %sub, %cond.true ], [ %2, %cond.false ]
  ret i32 %cond
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #4 = { nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"p1 _ZTS5point", !10, i64 0}
!10 = !{!"any pointer", !6, i64 0}
!11 = distinct !{!11, !12}
!12 = !{!"llvm.loop.mustprogress"}
!13 = !{!14, !5, i64 0}
!14 = !{!"point", !5, i64 0, !5, i64 4}
!15 = !{!14, !5, i64 4}
