//! Where the admin token comes from.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use engine::{Engine, Options};
use tallyhold_service::{ADMIN_TOKEN_FILE, Role, Service, Settings, StartError, read_admin_token};

fn start(folder: &Path, admin_token: Option<&str>) -> Result<Service, StartError> {
    let engine = Engine::open(folder, Options::default()).unwrap();
    let admin_token = admin_token.map(Into::into);
    Service::start(engine, Settings { admin_token, ..Settings::new(folder) })
}

#[test]
fn it_is_made_once_for_its_owner_alone_and_a_given_one_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    drop(start(folder, None).unwrap());
    let made = read_admin_token(folder).unwrap();
    let mode = fs::metadata(folder.join(ADMIN_TOKEN_FILE)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(start(folder, None).unwrap().authenticate(&made).unwrap().role(), &Role::Admin);

    let service = start(folder, Some("given")).unwrap();
    assert!(service.authenticate("given").is_some());
    assert!(service.authenticate(&made).is_none());
}

#[test]
fn the_file_may_be_saved_by_any_editor() {
    let folder = tempfile::tempdir().unwrap();
    for text in ["secret", "secret\n", "\u{feff}secret\r\n", " secret \n\n"] {
        fs::write(folder.path().join(ADMIN_TOKEN_FILE), text).unwrap();
        assert_eq!(read_admin_token(folder.path()).unwrap(), "secret");
    }
}

#[test]
fn one_that_cannot_be_sent_stops_the_start_without_being_quoted() {
    let folder = tempfile::tempdir().unwrap();
    for token in ["", " ", "secret\nwords", "secret密"] {
        let message = start(folder.path(), Some(token)).err().unwrap().to_string();
        assert!(message.contains("TALLYHOLD_TOKEN") && !message.contains("secret"), "{message}");
    }
}
