use std::fs;
use std::io::Read;

use tallyhold_service::blobs::{BlobError, Blobs};

#[test]
fn content_comes_back_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let blobs = Blobs::open(folder.path(), 0).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for size in [0, 1, 4096, 100_001] {
        let content: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
        let blob = blobs.put(&content).unwrap();
        assert_eq!((blob.blake3, blob.bytes), (blake3::hash(&content), size as u64));
        let mut flipped = content.clone();
        if size > 0 {
            flipped[random.usize(..size)] ^= 1;
        }
        let damages = [flipped, content[..size / 2].to_vec(), [&content[..], b"x"].concat()];
        for damaged in damages.iter().filter(|damaged| **damaged != content) {
            fs::write(blobs.path(blob.blake3), damaged).unwrap();
            assert!(matches!(blobs.read(blob), Err(BlobError::Damaged(_))));
            assert!(matches!(blobs.checked_file(blob), Err(BlobError::Damaged(_))));
            if let Ok(mut reader) = blobs.reader(blob) {
                let mut had = Vec::new();
                assert!(reader.read_to_end(&mut had).is_err() && had.len() < size);
            }
        }
        blobs.put(&content).unwrap();
        assert_eq!(blobs.read(blob).unwrap(), content);
    }
}

#[test]
fn what_was_not_finished_leaves_nothing_and_a_full_disk_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let leftovers = || fs::read_dir(folder.path().join("blobs/incoming")).unwrap().count();
    let blobs = Blobs::open(folder.path(), 0).unwrap();
    let kept = blobs.put(b"kept").unwrap();
    blobs.writer().unwrap().append(b"given up").unwrap();
    assert_eq!(leftovers(), 0);
    std::mem::forget(blobs.writer().unwrap());
    assert_eq!(leftovers(), 1);

    let blobs = Blobs::open(folder.path(), u64::MAX).unwrap();
    assert!(matches!(blobs.put(b"more"), Err(BlobError::DiskFull)));
    assert_eq!((leftovers(), blobs.read(kept).unwrap()), (0, b"kept".to_vec()));
}
